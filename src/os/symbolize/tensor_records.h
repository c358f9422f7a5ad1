#pragma once

#include "agent/protocol/checks.h"
#include "core/model/tensor.h"

// The agent's packed forms of a tensor's shape and values.
namespace warpsight {

TensorForm form_of(const protocol::TensorShape& shape);

// Of the memory that starts at `address`.
TensorValues values_of(const protocol::Tally& tally, const TensorForm& form, std::uint64_t address);

}  // namespace warpsight
