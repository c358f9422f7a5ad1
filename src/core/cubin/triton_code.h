#pragma once

#include <set>

#include "core/cubin/cubin.h"
#include "core/cubin/line_table.h"

namespace warpsight {

// The PTX that the cubin was made from, with a NUL after each line. Empty without line information.
inline std::string_view ptx_text(const Cubin& cubin) { return as_text(cubin.section(".nv_debug_ptx_txt")); }

bool is_from_triton(const Cubin& cubin);

// Where the lines of a Triton function do their work. The compiler scatters a line's constants and addresses far ahead
// of it, so its first instruction says nothing. Null if the code cannot be disassembled.
std::optional<std::set<CodeAddress>> triton_statements(const Cubin& cubin, const LineTable& lines,
                                                       const Function& function);

}  // namespace warpsight
