#pragma once

#include "agent/intercept/driver_call.h"

// The memory that a copy or a memset touches.
namespace warpsight::agent {

struct Touched {
  Address start = 0;
  std::uint64_t size = 0;  // 0 for none.
};

struct Copy {
  Touched destination;
  Touched source;
  bool is_known = false;  // False for the three-dimensional and batched ones.
};

// Null unless the call of that name is a copy or a memset.
std::optional<Copy> copy_in(const char* name, const DriverCall& call);

}  // namespace warpsight::agent
