#pragma once

#include <algorithm>
#include <cstdlib>
#include <string_view>

#include "agent/protocol/ranks.h"
#include "agent/support/system.h"

// Lists in the environment that choose some of a job's processes.
namespace warpsight::agent {

// The pieces of `list`, without substr, which can throw.
template <typename Test>
bool any_piece(std::string_view list, char separator, Test test) {
  while (!list.empty()) {
    const std::size_t length = std::min(list.find(separator), list.size());
    std::string_view piece = list;
    piece.remove_suffix(list.size() - length);
    if (test(piece)) return true;
    list.remove_prefix(std::min(length + 1, list.size()));
  }
  return false;
}

// `ranks` is "3" or "2-5".
inline bool has_rank(std::string_view ranks) {
  const auto* variable = std::ranges::find_if(protocol::kRankVariables, is_set);
  if (variable == protocol::kRankVariables.end()) return false;
  const auto own = protocol::rank_range_in(std::getenv(*variable));
  const auto chosen = protocol::rank_range_in(ranks);
  return own && chosen && own->first >= chosen->first && own->first <= chosen->last;
}

}  // namespace warpsight::agent
