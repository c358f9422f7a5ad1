#include "base/descriptor.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/failure.h"
#include "base/text.h"

namespace warpsight {

Descriptor::~Descriptor() {
  if (fd_ >= 0) close(fd_);
}

bool wait_until_ready(int fd, short events, Deadline deadline) {
  while (true) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
    pollfd request{fd, events, 0};
    if (poll(&request, 1, static_cast<int>(std::clamp<std::int64_t>(left, 0, 60'000))) > 0) return true;
    if (Clock::now() >= deadline) return false;
  }
}

void write_all(int fd, ByteView bytes, std::string_view name) {
  while (!bytes.empty()) {
    const ssize_t written = write(fd, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes = bytes.subspan(written);
    } else if (errno == EAGAIN) {
      wait_until_ready(fd, POLLOUT, Deadline::max());
    } else if (errno != EINTR) {
      fail_errno(std::format("cannot write {}", name));
    }
  }
}

Descriptor memory_file(ByteView content) {
  Descriptor file(memfd_create("warpsight", MFD_CLOEXEC));
  if (!file) fail_errno("cannot make a file in memory");
  write_all(file.get(), content, "a file in memory");
  lseek(file.get(), 0, SEEK_SET);
  return file;
}

SharedBytes map_file(int fd, std::string_view name) {
  struct stat facts{};
  if (fstat(fd, &facts) != 0) fail_errno(std::format("cannot read {}", name));
  const auto size = static_cast<std::size_t>(facts.st_size);
  if (size == 0) return {};
  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fd, 0);
  if (start == MAP_FAILED) fail_errno(std::format("cannot map {}", name));
  return {{static_cast<const std::uint8_t*>(start), size}, {start, [size](void* mapped) { munmap(mapped, size); }}};
}

std::optional<std::string> read_line(int fd, Deadline deadline) {
  std::string line;
  for (char letter = 0; wait_until_ready(fd, POLLIN, deadline) && read(fd, &letter, 1) == 1; line += letter) {
    if (letter == '\n') return line;
  }
  return std::nullopt;
}

std::optional<std::string> read_text(const std::filesystem::path& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!file) return std::nullopt;
  std::string text;
  std::array<char, 16384> chunk;
  ssize_t count = 0;
  while ((count = read(file.get(), chunk.data(), chunk.size())) > 0) text.append(chunk.data(), count);
  if (count < 0) return std::nullopt;
  return text;
}

std::string read_users_file(const std::string& path, std::size_t limit, std::string_view noun) {
  std::error_code error;
  if (std::filesystem::file_size(path, error) > limit && !error)
    fail("the {} {} is over {}, the limit", noun, path, size_text(limit));
  std::optional<std::string> text = error ? std::nullopt : read_text(path);
  if (!text) fail("cannot read the {} {}: {}", noun, path, error ? error.message() : error_text(errno));
  return std::move(*text);
}

}  // namespace warpsight
