#pragma once

#include "core/expr/tokens.h"
#include "core/expr/value.h"

namespace warpsight::expr {

// The value of a number or a character, typed as C++ types it. Null if it is malformed or too large.
std::optional<Value> value_of_literal(const Token& token);

}  // namespace warpsight::expr
