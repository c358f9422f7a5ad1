#include "agent/support/terminal.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "agent/support/system.h"

namespace warpsight::agent {
namespace {

using FileIdentity = std::pair<dev_t, ino_t>;

// Only the identity is kept: a copy of the descriptor would hold a pipe open after the program has closed it.
constinit FileIdentity first_error_stream{};

// By the system call, as fstat is a function only from glibc 2.33 on.
FileIdentity identity_of(int descriptor) {
  struct stat facts{};
  syscall(SYS_fstat, descriptor, &facts);
  return {facts.st_dev, facts.st_ino};
}

[[gnu::constructor]] void note_first_error_stream() { first_error_stream = identity_of(STDERR_FILENO); }

// Whoever redirects a stream keeps a copy of the old one, to put it back.
int copy_of_first_error_stream() {
  DIR* folder = opendir("/proc/self/fd");
  if (folder == nullptr) return -1;
  int copy = -1;
  for (const dirent* entry = nullptr; copy < 0 && (entry = readdir(folder)) != nullptr;) {
    const auto descriptor = static_cast<int>(std::strtol(entry->d_name, nullptr, 10));
    if (descriptor > STDERR_FILENO && identity_of(descriptor) == first_error_stream &&
        (fcntl(descriptor, F_GETFL) & O_ACCMODE) != O_RDONLY)
      copy = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
  }
  closedir(folder);
  return copy;
}

}  // namespace

void say_where_not_captured(const char* format, ...) {  // NOLINT(modernize-avoid-variadic-functions)
  if (isatty(STDERR_FILENO) != 0) return;
  int output = identity_of(STDERR_FILENO) != first_error_stream ? copy_of_first_error_stream() : -1;
  if (output < 0) output = open("/dev/tty", O_WRONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
  if (output < 0) return;
  std::array<char, 700> text{};
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(text.data(), text.size(), format, arguments);
  va_end(arguments);
  write_line(output, text.data());
  close(output);
}

}  // namespace warpsight::agent
