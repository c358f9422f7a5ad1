#pragma once

#include <utility>

#include "base/failure.h"
#include "base/json_text.h"

namespace warpsight::dap {

template <typename T>
inline constexpr bool kIsList = false;
template <typename T>
inline constexpr bool kIsList<std::vector<T>> = true;

// The base of each request's arguments, whose members read themselves: `int line = need<int>("line");`.
// A field of the wrong type fails with its name. The JSON must outlive the reading.
class Fields {
 public:
  explicit Fields(const Json& json) : json_(&json) {}

  // Null if it is absent or null.
  const Json* find(const char* name) const {
    const auto field = json_->find(name);
    return field == json_->end() || field->is_null() ? nullptr : &*field;
  }

  template <typename T>
  std::optional<T> maybe(const char* name) const {
    const Json* field = find(name);
    return field != nullptr ? std::optional<T>(as<T>(*field, name)) : std::nullopt;
  }

  template <typename T>
  T get(const char* name, T otherwise = {}) const {
    return maybe<T>(name).value_or(std::move(otherwise));
  }

  template <typename T>
  T need(const char* name) const {
    const Json* field = find(name);
    if (field == nullptr) fail("'{}' is missing", name);
    return as<T>(*field, name);
  }

  // T derives from Fields, maybe in several steps, so the number of braces cannot be written out.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmissing-braces"
  template <typename T>
  static T read(const Json& object) {
    return T{Fields(object)};
  }
#pragma GCC diagnostic pop

  template <typename T>
  static T as(const Json& value, const char* name) {
    const auto require = [name](bool is_right, std::string_view kind) {
      if (!is_right) fail("'{}' must be {}", name, kind);
    };
    if constexpr (std::is_same_v<T, bool>) {
      require(value.is_boolean(), "true or false");
      return value.get<bool>();
    } else if constexpr (std::is_integral_v<T>) {
      require(value.is_number_integer(), "a whole number");
      require(value.is_number_unsigned() ? std::in_range<T>(value.get<std::uint64_t>())
                                         : std::in_range<T>(value.get<std::int64_t>()),
              std::format("from {} to {}", std::numeric_limits<T>::min(), std::numeric_limits<T>::max()));
      return value.get<T>();
    } else if constexpr (std::is_same_v<T, std::string>) {
      require(value.is_string() && value.get_ref<const std::string&>().find('\0') == std::string::npos,
              "a string without NUL");
      return value.get<std::string>();
    } else if constexpr (kIsList<T>) {
      require(value.is_array(), "a list");
      T items;
      for (const Json& item : value) items.push_back(as<typename T::value_type>(item, name));
      return items;
    } else {
      require(value.is_object(), "an object");
      return read<T>(value);
    }
  }

 private:
  const Json* json_;
};

// The specification gives no field the value null.
template <typename T>
void set_if_known(Json& object, const char* name, const std::optional<T>& value) {
  if (value) object[name] = *value;
}

}  // namespace warpsight::dap
