#pragma once

#include "core/expr/expression.h"

namespace warpsight::expr {

// What names mean in one frame of one thread. Null for a name that means nothing there.
class Scope : public Storage {
 public:
  // Variables, enumerators, and built-ins such as threadIdx.
  virtual std::optional<Value> find(std::string_view name) = 0;
  // Registers, history and the user's own variables, with their "$".
  virtual std::optional<Value> find_dollar(std::string_view name) = 0;
  // False if the name is not free for a variable of the user's.
  virtual bool set_dollar(std::string_view name, const Value& value) = 0;
  virtual const Type* find_type(std::string_view name) = 0;
  // What to tell a user whose name was not found.
  virtual std::string explain_missing(std::string_view name) = 0;
};

// Throws Unavailable, or a Mistake that points at the part that is wrong.
Value evaluate(const Expression& expression, Scope& scope);

// Null if there is no such type.
const Type* resolve(const TypeName& name, Scope& scope);

// Through a reference, if it is one.
Value referent(const Value& value, Storage& storage);

// Converts `source` as C's assignment does, and returns the target.
Value assign(const Value& target, const Value& source, Storage& storage);

}  // namespace warpsight::expr
