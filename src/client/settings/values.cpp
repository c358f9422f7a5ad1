#include "client/settings/values.h"

#include <algorithm>
#include <array>

#include "base/failure.h"
#include "base/text.h"

namespace warpsight {
namespace {

std::string action_value(std::string_view choice, std::string_view third) {
  const std::array<std::string_view, 3> choices{"report", "hold", third};
  constexpr std::string_view kTimedHold = "hold=";
  if (std::ranges::count(choices, choice) > 0) return std::string(choice);
  if (!choice.starts_with(kTimedHold))
    fail("'{}' is not report, hold, hold=DURATION or {}; the nearest is '{}'", choice, third,
         nearest_name(choice, choices));
  const auto duration = parse_duration(choice.substr(kTimedHold.size()));
  return std::format("hold={}", std::chrono::ceil<std::chrono::seconds>(duration).count());
}

}  // namespace

std::string on_fault_value(std::string_view choice) { return action_value(choice, "off"); }
std::string on_hang_value(std::string_view choice) { return action_value(choice, "kill"); }

std::string record_value(std::string_view choice) {
  if (choice != "on" && choice != "off") fail("'{}' is not on or off", choice);
  return std::string(choice);
}

std::string milliseconds_value(std::string_view choice) {
  return choice == "off" ? "0" : std::to_string(parse_duration(choice).count());
}

}  // namespace warpsight
