#pragma once

#include <format>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>

namespace warpsight {

// Work that could not be done. The text is for the user: it names the cause and, where there is one, the next step.
class Failure : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The same, where the cause is how the command was typed. It has an exit status of its own.
class WrongUsage : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <typename... Args>
[[noreturn]] void fail(std::format_string<Args...> text, Args&&... args) {
  throw Failure(std::format(text, std::forward<Args>(args)...));
}

inline std::string error_text(int number) { return std::generic_category().message(number); }

// Fails with `what`, followed by the text of errno.
[[noreturn]] inline void fail_errno(std::string_view what) { fail("{}: {}", what, error_text(errno)); }

}  // namespace warpsight
