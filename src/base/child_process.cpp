#include "base/child_process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "base/failure.h"

namespace warpsight {
namespace {

std::vector<std::string> environment_with(const Variables& changes) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; entry++) entries.emplace_back(*entry);
  for (const auto& [name, value] : changes) {
    const std::string start = name + "=";
    std::erase_if(entries, [&start](const std::string& entry) { return entry.starts_with(start); });
    entries.push_back(start + value);
  }
  return entries;
}

std::vector<char*> pointers_to(const std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

pid_t start_child(const ChildOptions& options) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  const int count = static_cast<int>(options.descriptors.size());
  std::vector<Descriptor> copies;  // Above the child's numbers, so that placing one never replaces another.
  for (int place = 0; place < count; place++) {
    if (options.descriptors[place] < 0) {
      posix_spawn_file_actions_addopen(&actions, place, "/dev/null", O_RDWR, 0);
    } else {
      copies.emplace_back(fcntl(options.descriptors[place], F_DUPFD_CLOEXEC, count));
      posix_spawn_file_actions_adddup2(&actions, copies.back().get(), place);
    }
  }

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(
      &attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | (options.has_own_session ? POSIX_SPAWN_SETSID : 0));

  const std::vector<std::string> environment = environment_with(options.variables);
  pid_t child = 0;
  const int error = posix_spawnp(&child, options.program.c_str(), &actions, &attributes,
                                 pointers_to(options.arguments).data(), pointers_to(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (error != 0) fail("cannot start {}: {}", options.program, error_text(error));
  return child;
}

std::optional<int> wait_for_child(pid_t child, Deadline deadline) {
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    if (Clock::now() >= deadline) return std::nullopt;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return status;
}

void close_descriptors_from(int first) {
  std::vector<int> open;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    open.push_back(std::stoi(entry.path().filename()));
  }
  for (const int fd : open) {
    if (fd >= first) close(fd);
  }
}

}  // namespace warpsight
