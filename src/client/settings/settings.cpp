#include "client/settings/settings.h"

// Some malformed files fail toml++'s assertions just before it would report them, and NDEBUG makes those assumptions.
#undef NDEBUG
#define TOML_ASSERT(condition) static_assert(true)
#include <toml++/toml.h>

#include "base/descriptor.h"
#include "base/environment.h"
#include "base/failure.h"
#include "base/places.h"
#include "base/text.h"
#include "client/settings/table.h"

namespace warpsight {
namespace {

namespace fs = std::filesystem;

std::string text_of(const toml::node& value) {
  std::string text = value.value_exact<std::string>().value_or("");
  if (!value.is_string()) fail("the value must be text in quotes");
  if (trimmed(text).empty()) fail("the value is empty; leave the line out for the default");
  if (text.find('\0') != std::string::npos) fail("the value holds a NUL");
  return text;
}

void read_value(Settings& settings, const Setting& setting, const toml::node& value) {
  using Form = Setting::Form;
  const auto add = [&](const std::string& text) { settings.add(setting.name, setting.from_file(text)); };
  if (setting.form == Form::kTextOrList && value.is_array()) {
    for (const toml::node& item : *value.as_array()) add(text_of(item));
  } else if (setting.form == Form::kWholeNumber) {
    add(value.is_integer() ? std::to_string(value.value_or(0L)) : "");
  } else {
    add(setting.form == Form::kTextOrNumber && value.is_number() ? std::format("{}", value.value_or(0.0))
                                                                 : text_of(value));
  }
}

Setting setting_with_key(std::string_view key, const std::string& place) {
  std::vector<std::string_view> keys;
  for (const Setting& setting : all_settings()) {
    if (setting.from_file == nullptr) continue;
    if (setting.name == key) return setting;
    keys.push_back(setting.name);
  }
  fail("{}: there is no setting '{}'; the nearest is '{}'", place, key, nearest_name(key, keys));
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

std::vector<std::string> Settings::list(const std::string& name) const {
  return values_.contains(name) ? values_.at(name) : std::vector<std::string>();
}

std::optional<std::string> Settings::value(const std::string& name) const {
  return values_.contains(name) ? std::optional(values_.at(name).front()) : std::nullopt;
}

void Settings::export_variables() const {
  for (const Setting& setting : all_settings()) {
    const std::optional<std::string> chosen = value(std::string(setting.name));
    if (chosen && setting.variable != nullptr && environment_variable(setting.variable).empty())
      setenv(setting.variable, chosen->c_str(), 1);
  }
}

std::optional<fs::path> settings_path() {
  const std::optional<fs::path> folder = config_folder();
  return folder ? std::optional(*folder / "config.toml") : std::nullopt;
}

Settings parse_settings(std::string_view text, const std::string& name) {
  Settings settings;
  for (const auto& [key, value] : parse_toml(text, name)) {
    const auto line = key.source().begin.line;
    if (value.is_table())
      fail("{}:{}: the file has no tables; put each key at the top, not in '{}'", name, line, key.str());
    const Setting setting = setting_with_key(key.str(), std::format("{}:{}", name, line));
    try {
      read_value(settings, setting, value);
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
