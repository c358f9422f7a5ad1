#include "settings/values.h"

#include <algorithm>
#include <array>

#include "base/failure.h"
#include "base/text.h"

namespace warpsight {

std::string on_fault_value(std::string_view choice) {
  constexpr std::array<std::string_view, 3> kChoices{"report", "hold", "off"};
  constexpr std::string_view kTimedHold = "hold=";
  if (std::ranges::count(kChoices, choice) > 0) return std::string(choice);
  if (!choice.starts_with(kTimedHold))
    fail("'{}' is not report, hold, hold=DURATION or off; the nearest is '{}'", choice, nearest_name(choice, kChoices));
  const auto duration = parse_duration(choice.substr(kTimedHold.size()));
  return std::format("hold={}", std::chrono::ceil<std::chrono::seconds>(duration).count());
}

}  // namespace warpsight
