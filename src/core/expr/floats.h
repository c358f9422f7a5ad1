#pragma once

#include "core/cubin/type.h"

namespace warpsight::expr {

// `type` is any float: double, float, half, bfloat16 or fp8.
double decode_float(const Type& type, std::uint64_t bits);

// Rounds to the nearest, and to even on a tie. fp8 saturates, as CUDA's conversions do.
std::uint64_t encode_float(const Type& type, double number);

}  // namespace warpsight::expr
