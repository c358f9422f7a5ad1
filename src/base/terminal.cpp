#include "base/terminal.h"

#include <unistd.h>

#include "base/descriptor.h"
#include "base/failure.h"
#include "base/log.h"
#include "base/text.h"

namespace warpsight {

void print_error(std::string_view text) {
  try {
    write_all(STDERR_FILENO, bytes_in(text), "to standard error");
  } catch (const Failure&) {
    return;  // There is nowhere left to say so.
  }
}

void print(std::string_view text) { write_all(STDOUT_FILENO, bytes_in(text), "to standard output"); }

void complain(std::string_view text) {
  write_log(LogLevel::kError, "{}", text);
  print_error(std::format("warpsight: {}\n", printable(text)));
}

}  // namespace warpsight
