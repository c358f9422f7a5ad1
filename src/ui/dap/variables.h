#pragma once

#include "ui/dap/adapter.h"
#include "ui/dap/paging.h"

// Values as the editor shows and unfolds them.
namespace warpsight::dap {

struct Child {
  std::string name;
  std::string expression;  // Empty if none gives it.
  std::optional<expr::Value> value;
  std::string text;  // In place of the value's own.
};

struct FormatArguments : Fields {
  std::optional<Fields> format = maybe<Fields>("format");
  char letter = format && format->get<bool>("hex") ? 'x' : 0;
};

std::vector<Child> children_of(Adapter& adapter, const Container& container, FrameScope& scope, Paging paging,
                               char letter);
// Fails if there is none.
Child child_named(Adapter& adapter, const Container& container, FrameScope& scope, const std::string& name);

// The fields that a Variable shares with the answers to evaluate and setVariable. `field` gets its text.
Json describe_value(Adapter& adapter, const FrameRef& frame, FrameScope& scope, const Child& child, expr::Style style,
                    const char* field);

bool is_indexed(const Type& type);

}  // namespace warpsight::dap
