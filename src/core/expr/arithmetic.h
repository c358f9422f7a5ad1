#pragma once

#include "core/expr/value.h"

namespace warpsight::expr {

// C's rules, on values that are not references. Integers wrap, and what C leaves undefined fails.

// An array becomes a pointer to its first element.
Value decayed(const Value& value);
Value converted(const Value& value, const Type& type, Storage& storage);
bool is_true(const Value& value, Storage& storage);
std::int64_t integer_of(const Value& value, Storage& storage);

// One of + - ! ~
Value apply(char sign, const Value& operand, Storage& storage);
// Any binary operator but && || @
Value apply(std::string_view sign, const Value& left, const Value& right, Storage& storage);

}  // namespace warpsight::expr
