#pragma once

#include "core/analysis/findings.h"
#include "core/cubin/cubin.h"

namespace warpsight {

// The distinct 8-byte words that could be addresses on a GPU.
std::vector<std::uint64_t> possible_pointers(ByteView bytes);

// The values in `bytes`, typed by the kernel's mangled name where it has one; otherwise in hexadecimal.
std::vector<Argument> describe_arguments(std::string_view symbol, const KernelParameters& layout, ByteView bytes);

}  // namespace warpsight
