#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstdio>

namespace warpsight::agent {

inline std::array<char, 64> task_path(pid_t thread, const char* name) {
  std::array<char, 64> path{};
  std::snprintf(path.data(), path.size(), "/proc/self/task/%d/%s", thread, name);
  return path;
}

inline bool has_ended(pid_t thread) { return access(task_path(thread, "comm").data(), F_OK) != 0; }

// The start of a file in /proc/self/task/THREAD; empty if it cannot be read.
class TaskFile {
 public:
  TaskFile(pid_t thread, const char* name) {
    const int file = open(task_path(thread, name).data(), O_RDONLY | O_CLOEXEC);
    if (file < 0) return;
    if (read(file, text_.data(), text_.size() - 1) < 0) text_.front() = 0;
    close(file);
  }

  const char* text() const { return text_.data(); }

 private:
  std::array<char, 4096> text_{};
};

}  // namespace warpsight::agent
