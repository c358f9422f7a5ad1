#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace warpsight {

// The qualified name with its template arguments, but no parameters. A symbol that is not C++ comes back as it is.
std::string demangled_name(std::string_view symbol);

// The parameter types that a mangled name carries; empty if it carries none.
std::vector<std::string> parameter_types(std::string_view symbol);

// `name` with each outermost list of template arguments replaced by `replacement`.
std::string fold_templates(std::string_view name, std::string_view replacement);

// True if `wanted` is `name`, or `name` without some of its outer namespaces.
bool is_named(std::string_view name, std::string_view wanted);

}  // namespace warpsight
