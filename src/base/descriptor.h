#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <string>
#include <utility>

#include "base/bytes.h"

namespace warpsight {

using Clock = std::chrono::steady_clock;
using Deadline = Clock::time_point;

// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor();

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

// False at the deadline. An error or a hang-up counts as ready.
bool wait_until_ready(int fd, short events, Deadline deadline);

// `name` is for the error message.
void write_all(int fd, ByteView bytes, std::string_view name);

// A file that exists only in memory, holding `content`, and positioned at its start.
Descriptor memory_file(ByteView content);

SharedBytes map_file(int fd, std::string_view name);

// The next line, without its end. Null at the deadline, or if the writer has gone. It never reads past the line.
std::optional<std::string> read_line(int fd, Deadline deadline);

// Null if the file cannot be opened or read.
std::optional<std::string> read_text(const std::filesystem::path& path);
// A regular file that the user has named. Fails, calling it a `noun`, if it cannot be read or is over `limit`.
std::string read_users_file(const std::string& path, std::size_t limit, std::string_view noun);

}  // namespace warpsight
