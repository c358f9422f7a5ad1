#pragma once

#include "agent/protocol/tally.h"
#include "agent/recorder/kernels.h"

// What the scan for NaNs knows of a kernel, from its name and the layout of its arguments.
namespace warpsight::agent {

// Bits.
constexpr std::uint8_t kMakesMasks = 1;  // It may write -infinity on purpose.
constexpr std::uint8_t kIsLossScaler = 2;
constexpr std::uint8_t kIsCollective = 4;  // It may write memory that its arguments do not show.

struct KernelFacts {
  struct Parameter {
    ParameterPlace place;
    protocol::FloatType pointee;
  };

  bool knows_parameters;
  std::uint8_t traits;
  std::uint8_t count;
  std::array<Parameter, 64> parameters;
};

KernelFacts facts_of_kernel(Address function);

}  // namespace warpsight::agent
