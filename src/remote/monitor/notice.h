#pragma once

#include <optional>
#include <string>

#include "base/json_text.h"
#include "core/report/report.h"

namespace warpsight::monitor {

// A fault or a hang, in short.
struct Notice {
  std::int32_t pid = 0;
  std::string command;
  std::string kind;
  std::string summary;
  std::string reason;
  std::optional<std::uint32_t> device;
  std::optional<std::string> context;
  std::optional<std::string> kernel;
  std::optional<std::string> snapshot;

  static Notice of(const Report& report);
  static Notice from_json(const Json& json);
  Json json() const;

  bool operator==(const Notice&) const = default;
};

}  // namespace warpsight::monitor
