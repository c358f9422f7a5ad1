#include "client/settings/settings.h"

// Some malformed files fail toml++'s assertions just before it would report them, and NDEBUG makes those assumptions.
#undef NDEBUG
#define TOML_ASSERT(condition) static_assert(true)
#include <toml++/toml.h>

#include <algorithm>
#include <array>

#include "base/descriptor.h"
#include "base/environment.h"
#include "base/failure.h"
#include "base/log.h"
#include "base/text.h"
#include "client/settings/values.h"

namespace warpsight {
namespace {

namespace fs = std::filesystem;

constexpr std::array<std::string_view, 12> kKeys{"on-fault", "on-fault-exec", "snapshot-dir", "log",
                                                 "timeout",  "nvdisasm",      "source-map",   "record",
                                                 "pacing",   "hang-timeout",  "on-hang",      "looks"};

std::string text_of(const toml::node& value) {
  std::string text = value.value_exact<std::string>().value_or("");
  if (!value.is_string()) fail("the value must be text in quotes");
  if (trimmed(text).empty()) fail("the value is empty; leave the line out for the default");
  if (text.find('\0') != std::string::npos) fail("the value holds a NUL");
  return text;
}

// The file serves every working folder, so a relative path would mean another place each time.
std::string path_in(std::string_view text) {
  const fs::path home = environment_variable("HOME");
  if (text.starts_with("~/") && home.is_absolute()) return home / text.substr(2);
  if (!text.starts_with('/')) fail("the path '{}' must start with / or ~/", text);
  return std::string(text);
}

std::string log_in(const toml::node& value) {
  const std::string text = text_of(value);
  const LogSetting setting = LogSetting::parse(text);
  if (const std::string_view file = protocol::split_log_choice(trimmed(text)).file; !file.empty()) path_in(file);
  return setting.text();
}

std::string duration_in(const toml::node& value) {
  const std::string text = value.is_number() ? std::format("{}", value.value_or(0.0)) : text_of(value);
  return std::format("{}ms", parse_duration(text).count());
}

std::string milliseconds_in(const toml::node& value) {
  return milliseconds_value(value.is_number() ? duration_in(value) : text_of(value));
}

int looks_in(const toml::node& value) {
  const std::int64_t looks = value.value_exact<std::int64_t>().value_or(0);
  if (looks != 1 && looks != 2) fail("the value must be 1 or 2, without quotes");
  return static_cast<int>(looks);
}

std::string source_map_in(const toml::node& value) {
  const std::string text = text_of(value);
  const std::size_t sign = text.find('=');
  if (sign == std::string::npos || sign == 0) fail("write '{}' as OLD=NEW", text);
  return text.substr(0, sign + 1) + path_in(text.substr(sign + 1));
}

void read_value(Settings& settings, std::string_view key, const toml::node& value) {
  if (key == "on-fault") settings.on_fault = on_fault_value(trimmed(text_of(value)));
  if (key == "on-fault-exec") settings.on_fault_exec = text_of(value);
  if (key == "snapshot-dir") settings.snapshot_folder = path_in(text_of(value));
  if (key == "log") settings.log = log_in(value);
  if (key == "timeout") settings.timeout = duration_in(value);
  if (key == "nvdisasm") settings.nvdisasm = path_in(text_of(value));
  if (key == "record") settings.record = record_value(trimmed(text_of(value)));
  if (key == "pacing") settings.pacing = milliseconds_in(value);
  if (key == "hang-timeout") settings.hang_timeout = milliseconds_in(value);
  if (key == "on-hang") settings.on_hang = on_hang_value(trimmed(text_of(value)));
  if (key == "looks") settings.looks = looks_in(value);
  if (key != "source-map") return;
  if (!value.is_array()) return settings.source_maps.push_back(source_map_in(value));
  for (const toml::node& item : *value.as_array()) settings.source_maps.push_back(source_map_in(item));
}

toml::table parse_toml(std::string_view text, const std::string& name) {
  if (text.find('\0') != std::string_view::npos) fail("{} is not UTF-8 text; save it as UTF-8", name);
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    fail("{}:{}: {}; the file is TOML in UTF-8, with lines such as on-fault = \"hold\"", name,
         error.source().begin.line, error.description());
  }
}

}  // namespace

std::optional<fs::path> settings_path() {
  constexpr std::string_view kFile = "warpsight/config.toml";
  if (const fs::path folder = environment_variable("XDG_CONFIG_HOME"); folder.is_absolute()) return folder / kFile;
  if (const fs::path home = environment_variable("HOME"); home.is_absolute()) return home / ".config" / kFile;
  return std::nullopt;
}

Settings parse_settings(std::string_view text, const std::string& name) {
  Settings settings;
  for (const auto& [key, value] : parse_toml(text, name)) {
    const auto line = key.source().begin.line;
    if (value.is_table())
      fail("{}:{}: the file has no tables; put each key at the top, not in '{}'", name, line, key.str());
    if (std::ranges::count(kKeys, key.str()) == 0)
      fail("{}:{}: there is no setting '{}'; the nearest is '{}'", name, line, key.str(),
           nearest_name(key.str(), kKeys));
    try {
      read_value(settings, key.str(), value);
    } catch (const Failure& failure) {
      fail("{}:{}: {}: {}", name, line, key.str(), failure.what());
    }
  }
  return settings;
}

Settings load_settings() {
  const std::optional<fs::path> path = settings_path();
  std::error_code ignored;
  // A folder that cannot be entered counts as none: it is another user's, as after setuid with HOME kept.
  if (!path || !fs::exists(fs::symlink_status(*path, ignored))) return {};
  if (!fs::is_regular_file(*path, ignored)) fail("{} is not a file", path->string());
  if (fs::file_size(*path, ignored) > kLargestSettingsFile)
    fail("{} is over the limit of {}", path->string(), size_text(kLargestSettingsFile));
  const std::optional<std::string> text = read_text(*path);
  if (!text) fail("cannot read {}: {}", path->string(), error_text(errno));
  return parse_settings(*text, path->string());
}

}  // namespace warpsight
