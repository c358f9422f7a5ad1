#pragma once

#include <span>
#include <string>
#include <string_view>

namespace warpsight {

// One choice that a user can make. Its name is its key in the settings file, and after "--" its flag. A flag comes
// before the variable, and the variable before the file. docs/settings.md describes them.
struct Setting {
  // Checks what the user wrote, and gives it as the variable holds it: "hold=1.5m" gives "hold=90".
  using Reader = std::string (*)(std::string_view);

  // What the file takes.
  enum class Form : std::uint8_t { kText, kTextOrNumber, kWholeNumber, kTextOrList };

  std::string_view name;
  const char* variable;  // Null for one that only the command itself uses.
  Reader from_file;      // Null if the file has no such key.
  Form form;
  // For those that every command which starts a program takes as a flag.
  Reader from_flag = nullptr;
  const char* placeholder = nullptr;
  const char* help = nullptr;
};

std::span<const Setting> all_settings();

}  // namespace warpsight
