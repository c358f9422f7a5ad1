#pragma once

#include <string>
#include <string_view>

// Values that a flag and the settings file both take.
namespace warpsight {

// "hold=1.5m" gives "hold=90", as the agent reads it. Fails, naming the nearest choice, on anything else.
std::string on_fault_value(std::string_view choice);
std::string on_hang_value(std::string_view choice);
std::string record_value(std::string_view choice);

// A duration, or 0 for "off".
std::string milliseconds_value(std::string_view choice);

}  // namespace warpsight
