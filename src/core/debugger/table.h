#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/model/coordinates.h"

namespace warpsight {

// Null where a value is unknown.
using Cell = std::variant<std::monostate, bool, std::uint64_t, Dim3, std::string>;

std::string text_of(const Cell& cell);
std::string hex(std::uint64_t number);

// One of the CUDA Info pages. The columns' names are also the JSON fields and the filters.
struct Table {
  std::vector<std::string> columns;
  std::vector<std::vector<Cell>> rows;

  // Keeps the rows that match all of "block 1,0,0 sm=3 function load". Text matches by any part of it.
  void filter(std::string_view filters);
};

// "3", "3,1" or "(3,1,0)"; what is left out is 0. Null for anything else.
std::optional<Dim3> parse_index(std::string_view text);

// Splits at spaces and equal signs that are outside brackets.
std::vector<std::string_view> words_of(std::string_view text);

}  // namespace warpsight
