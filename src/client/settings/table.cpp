#include "client/settings/table.h"

#include <algorithm>
#include <array>

#include <regex>
#include "agent/protocol/checks.h"
#include "agent/protocol/environment.h"
#include "agent/protocol/ranks.h"
#include "base/failure.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/places.h"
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

std::string on_fault_value(std::string_view choice) { return action_value(trimmed(choice), "off"); }
std::string on_hang_value(std::string_view choice) { return action_value(trimmed(choice), "kill"); }

std::string on_or_off(std::string_view text) {
  const std::string_view choice = trimmed(text);
  if (choice != "on" && choice != "off") fail("'{}' is not on or off", choice);
  return std::string(choice);
}

std::string as_written(std::string_view text) { return std::string(text); }

std::string duration_value(std::string_view text) { return std::format("{}ms", parse_duration(text).count()); }

std::string milliseconds_value(std::string_view choice) {
  return choice == "off" ? "0" : std::to_string(parse_duration(choice).count());
}

std::string ranks_value(std::string_view choice) {
  const std::vector<std::string_view> items = split(choice, ", ");
  if (items.empty()) fail("no rank is given");
  for (const std::string_view item : items) {
    if (!protocol::rank_range_in(item)) fail("'{}' is not a rank, or a range such as 4-7", item);
  }
  return join(items, ",");
}

std::string checks_value(std::string_view choice) {
  const std::vector<std::string_view> items = split(choice, ", ");
  if (items.empty()) fail("no check is given: write memory, nan or off");
  std::array<std::string_view, protocol::kCheckNames.size()> names;
  std::ranges::transform(protocol::kCheckNames, names.begin(), &protocol::CheckName::name);
  for (const std::string_view item : items) {
    if (protocol::check_named(item) == nullptr)
      fail("'{}' is none of {}; the nearest is '{}'", item, join(names, ", "), nearest_name(item, names));
    if (item == "off" && items.size() > 1) fail("'off' cannot stand beside a check");
  }
  return join(items, ",");
}

std::string mebibytes_value(std::string_view choice) {
  std::smatch parts;
  const std::string text(trimmed(choice));
  if (text.size() > 20 ||
      !std::regex_match(text, parts, std::regex(R"((\d{1,6}(?:\.\d+)?) ?([MG])(?:i?B)?)", std::regex::icase)))
    fail("'{}' is not a size such as 512M or 20G", choice);
  return std::format("{:.0f}", std::stod(parts[1]) * (parts[2] == "G" || parts[2] == "g" ? 1024 : 1));
}

std::string exit_status_value(std::string_view choice) {
  const auto status = parse_number<std::uint8_t>(trimmed(choice));
  if (!status) fail("'{}' is not an exit status from 0 to 255", choice);
  return std::to_string(*status);
}

std::string looks_value(std::string_view text) {
  if (text != "1" && text != "2") fail("the value must be 1 or 2, without quotes");
  return std::string(text);
}

std::string path_in_flag(std::string_view text) {
  if (text.empty()) fail("the name is empty");
  return std::filesystem::absolute(with_home_expanded(std::string(text)));
}

// The file serves every working folder, so a relative path would mean another place each time.
std::string path_in_file(std::string_view text) {
  if (!text.starts_with('/') && !text.starts_with("~/")) fail("the path '{}' must start with / or ~/", text);
  return with_home_expanded(std::string(text));
}

std::string log_in_file(std::string_view text) {
  const LogSetting setting = LogSetting::parse(text);
  if (const std::string_view file = protocol::split_log_choice(trimmed(text)).file; !file.empty()) path_in_file(file);
  return setting.text();
}

std::string source_map_in_file(std::string_view text) {
  const std::size_t sign = text.find('=');
  if (sign == std::string_view::npos || sign == 0) fail("write '{}' as OLD=NEW", text);
  return std::string(text.substr(0, sign + 1)) + path_in_file(text.substr(sign + 1));
}

using Form = Setting::Form;

constexpr std::array kSettings{
    Setting{"on-fault", protocol::kOnFaultVariable, on_fault_value, Form::kText, on_fault_value, "WHAT",
            "At a GPU fault: report (the default), hold, hold=DURATION or off"},
    Setting{"hold-ranks", protocol::kHoldRanksVariable, nullptr, Form::kText, ranks_value, "RANKS",
            "Hold only these ranks at a fault, such as 0,4-7"},
    Setting{"on-fault-exec", protocol::kOnFaultExecVariable, as_written, Form::kText, as_written, "CMD",
            "A shell command that gets the JSON report on standard input"},
    Setting{"snapshot-dir", protocol::kSnapshotFolderVariable, path_in_file, Form::kText, path_in_flag, "DIR",
            "Where automatic snapshots go"},
    Setting{"record", protocol::kRecordVariable, on_or_off, Form::kText, on_or_off, "WHAT",
            "Record who launches and allocates: on (the default), or off"},
    Setting{"pacing", protocol::kPacingVariable, milliseconds_value, Form::kTextOrNumber, milliseconds_value,
            "DURATION", "How long a launch may wait before a full queue, such as 10m, or off"},
    Setting{"hang-timeout", protocol::kHangTimeoutVariable, milliseconds_value, Form::kTextOrNumber, milliseconds_value,
            "DURATION", "Report when GPU work is queued and none finishes for this long, or off"},
    Setting{"on-hang", protocol::kOnHangVariable, on_hang_value, Form::kText, on_hang_value, "WHAT",
            "After that report: report (the default), hold, hold=DURATION or kill"},
    Setting{"check", protocol::kCheckVariable, checks_value, Form::kText, checks_value, "WHAT",
            "Look for bugs that raise no fault: any of memory, memory=before, leaks, nan and inf, or off"},
    Setting{"check-budget", protocol::kCheckBudgetVariable, mebibytes_value, Form::kText, mebibytes_value, "SIZE",
            "How much more of each GPU's memory the guards may take (the default is a third of it)"},
    Setting{"error-exitcode", protocol::kErrorExitCodeVariable, exit_status_value, Form::kWholeNumber,
            exit_status_value, "N", "The exit status of a program that ends with 0 after a finding or a GPU fault"},
    Setting{"log", protocol::kLogVariable, log_in_file, Form::kText},
    Setting{"nvdisasm", "WARPSIGHT_NVDISASM", path_in_file, Form::kText},
    Setting{"timeout", nullptr, duration_value, Form::kTextOrNumber},
    Setting{"looks", nullptr, looks_value, Form::kWholeNumber},
    Setting{"source-map", nullptr, source_map_in_file, Form::kTextOrList},
};

}  // namespace

std::span<const Setting> all_settings() { return kSettings; }

}  // namespace warpsight
