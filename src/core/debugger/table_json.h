#pragma once

#include "base/json_text.h"
#include "core/debugger/table.h"

namespace warpsight {

inline Json json_of(Dim3 index) { return {index.x, index.y, index.z}; }

// One object for each row.
inline Json rows_of(const Table& table) {
  Json rows = Json::array();
  for (const std::vector<Cell>& cells : table.rows) {
    Json& row = rows.emplace_back();
    for (std::size_t column = 0; column < cells.size(); column++) {
      Json& field = row[table.columns[column]];
      std::visit(
          [&field]<typename T>(const T& cell) {
            if constexpr (std::is_same_v<T, Dim3>) {
              field = json_of(cell);
            } else if constexpr (!std::is_same_v<T, std::monostate>) {
              field = cell;
            }
          },
          cells[column]);
    }
  }
  return rows;
}

}  // namespace warpsight
