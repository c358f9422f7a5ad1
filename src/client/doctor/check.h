#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "os/process/reasons.h"

namespace warpsight {

struct Check {
  enum class Result : std::uint8_t { kOk, kWarning, kFailed, kSkipped };

  std::string name;
  Result result = Result::kOk;
  std::string text;
  std::optional<Obstacle> obstacle;

  static Check ok(std::string name, std::string text) { return {std::move(name), Result::kOk, std::move(text), {}}; }
  static Check skipped(std::string name, std::string why) {
    return {std::move(name), Result::kSkipped, std::move(why), {}};
  }
  static Check warning(std::string name, const Obstacle& obstacle) {
    return {std::move(name), Result::kWarning, obstacle.cause, obstacle};
  }
  static Check failed(std::string name, const Obstacle& obstacle) {
    return {std::move(name), Result::kFailed, obstacle.cause, obstacle};
  }
};

using Checks = std::vector<Check>;

inline bool has_failure(const Checks& checks) {
  return std::ranges::count(checks, Check::Result::kFailed, &Check::result) > 0;
}

}  // namespace warpsight
