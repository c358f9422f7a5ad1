#pragma once

#include <algorithm>
#include <string_view>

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

}  // namespace warpsight::agent
