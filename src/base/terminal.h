#pragma once

#include <string_view>

namespace warpsight {

// On standard output. Fails if that is closed or full.
void print(std::string_view text);

// On standard error. These never fail.
void print_error(std::string_view text);
// "warpsight: ...", which also goes into the log.
void complain(std::string_view text);

}  // namespace warpsight
