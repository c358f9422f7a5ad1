#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/model/gpu_state.h"

namespace warpsight {

// What /proc tells anyone about a process.
struct Process {
  pid_t pid = 0;
  pid_t inner_pid = 0;  // In its own pid namespace.
  pid_t parent = 0;
  pid_t tracer = 0;
  uid_t user = 0;
  uid_t real_user = 0;
  gid_t group = 0;
  std::vector<gid_t> other_groups;
  std::uint64_t capabilities = 0;
  char state = '?';
  bool has_shadow_stack = false;
  std::string name;

  bool is_stopped() const { return state == 'T' || state == 't'; }
  bool has_capability(int capability) const { return (capabilities >> capability & 1) != 0; }
  std::string command() const;
  bool is_main_thread_exiting() const;
  std::string user_name() const;
};

std::filesystem::path proc_path(pid_t pid, std::string_view file);

// Empty if it is no link, or cannot be read.
std::filesystem::path link_target(const std::filesystem::path& link);

// Null if it is gone. The id of a thread gives its process.
std::optional<Process> find_process(pid_t pid);

// The same facts of one thread.
std::optional<Process> find_thread(pid_t thread);

// Nearest first.
std::vector<Process> ancestors_of(const Process& process);

std::vector<pid_t> all_pids();
std::vector<pid_t> threads_of(pid_t pid);

bool has_capability(int capability);

// The command is empty if the process is gone.
ProcessFacts facts_of(pid_t pid);

// In seconds since 1970.
std::optional<double> start_time_of(pid_t pid);
double seconds_in(const timespec& time);

}  // namespace warpsight
