#pragma once

#include <algorithm>
#include <array>
#include <format>
#include <optional>
#include <string_view>

// An enum whose values have words, by which text, JSON and snapshots know them. It gets them from a function beside it:
//
//   constexpr auto names_of(Colour) { return enum_names("red", "green"); }
namespace warpsight {

template <typename... Names>
constexpr auto enum_names(Names... names) {
  return std::array{std::string_view(names)...};
}

template <typename T>
concept NamedEnum = std::is_enum_v<T> && requires(T value) { names_of(value); };

template <NamedEnum Enum>
constexpr std::string_view name_of(Enum value) {
  return names_of(value).at(static_cast<std::size_t>(value));
}

// A name that only a later release knows gives the value "unknown", where the enum has one.
template <NamedEnum Enum>
constexpr std::optional<Enum> enum_named(std::string_view name) {
  constexpr auto kNames = names_of(Enum{});
  const auto* found = std::ranges::find(kNames, name);
  if (found == kNames.end()) found = std::ranges::find(kNames, "unknown");
  return found != kNames.end() ? std::optional(static_cast<Enum>(found - kNames.begin())) : std::nullopt;
}

}  // namespace warpsight

template <warpsight::NamedEnum Enum>
struct std::formatter<Enum> : std::formatter<std::string_view> {  // NOLINT(bugprone-std-namespace-modification)
  auto format(Enum value, std::format_context& context) const {
    return std::formatter<std::string_view>::format(warpsight::name_of(value), context);
  }
};
