#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace warpsight {

// One instruction of PTX that LLVM has written. It points into the text.
struct PtxInstruction {
  std::uint32_t ptx_line = 0;
  std::uint32_t basic_block = 0;
  std::uint32_t line = 0;  // In the kernel's own file; 0 in another.
  std::uint32_t column = 0;
  std::string_view opcode;  // With its suffixes, as in "mul.f32".
  std::vector<std::string_view> written;
  std::vector<std::string_view> read;
};

std::vector<PtxInstruction> list_ptx(std::string_view text);

// In bytes, by its name, such as "%rd7". 0 for a predicate.
std::uint32_t size_of_ptx_register(std::string_view name);

}  // namespace warpsight
