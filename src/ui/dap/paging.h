#pragma once

#include <algorithm>
#include <cstdint>
#include <ranges>

namespace warpsight::dap {

// The part of a list that a request asks for.
struct Paging {
  std::uint64_t start = 0;
  std::uint64_t count = 0;  // 0 for all the rest.

  auto of(std::uint64_t size) const {
    const std::uint64_t first = std::min(start, size);
    return std::views::iota(first, count == 0 ? size : first + std::min(count, size - first));
  }
};

}  // namespace warpsight::dap
