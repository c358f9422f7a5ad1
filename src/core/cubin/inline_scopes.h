#pragma once

#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "core/model/coordinates.h"

namespace warpsight {

// A stretch of code that came from inlining a function.
struct InlineScope {
  CodeAddress low{};
  CodeAddress high{};
  std::string_view function;
  std::uint64_t line_program = 0;
  std::uint64_t call_file = 0;
  std::uint32_t call_line = 0;
};

// A -G build describes inlining in DIEs and not in its line table. An enclosing scope comes before those inside it.
std::vector<InlineScope> read_inline_scopes(ByteView info, ByteView abbreviations, ByteView strings);

}  // namespace warpsight
