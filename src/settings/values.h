#pragma once

#include <string>
#include <string_view>

// Values that a flag and the settings file both take.
namespace warpsight {

// "hold=1.5m" gives "hold=90", as the agent reads it. Fails, naming the nearest choice, on anything else.
std::string on_fault_value(std::string_view choice);

}  // namespace warpsight
