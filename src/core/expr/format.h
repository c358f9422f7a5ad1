#pragma once

#include <string>

#include "core/expr/value.h"

namespace warpsight::expr {

struct Style {
  char letter = 0;  // One of kFormatLetters, or 0 for the type's own form.
  std::uint64_t most_elements = 200;
  bool names_pointers = false;  // "(int *) 0x7f00", as at the top of a printed value.
  bool is_pretty = false;       // A line for each member.
};

constexpr std::string_view kFormatLetters = "xduotcfazs";

// It never fails: a part that cannot be had says why, in angle brackets.
std::string format(const Value& value, Storage& storage, Style style = {});

// The members, elements or target of a value, for a front end that unfolds it.
std::uint64_t count_children(const Type& type);
std::pair<std::string, Value> child_of(const Value& value, std::uint64_t index, Storage& storage);

}  // namespace warpsight::expr
