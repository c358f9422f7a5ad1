#pragma once

#include <nlohmann/json.hpp>
#include <optional>

#include "base/named_enum.h"

template <typename T>
struct nlohmann::adl_serializer<std::optional<T>> {
  template <typename Json>
  static void to_json(Json& json, const std::optional<T>& value) {
    json = value ? Json(*value) : Json();
  }

  template <typename Json>
  static void from_json(const Json& json, std::optional<T>& value) {
    value = json.is_null() ? std::nullopt : std::optional(json.template get<T>());
  }
};

template <warpsight::NamedEnum Enum>
struct nlohmann::adl_serializer<Enum> {
  template <typename Json>
  static void to_json(Json& json, Enum value) {
    json = warpsight::name_of(value);
  }
};

namespace warpsight {

using Json = nlohmann::ordered_json;

// ASCII only, so that no name can put a control character on a terminal. Ends with a newline.
inline std::string json_text(const Json& json) {
  return json.dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
}

}  // namespace warpsight
