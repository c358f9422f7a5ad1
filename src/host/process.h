#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "model/gpu_state.h"

namespace warpsight {

// What /proc tells anyone about a process.
struct Process {
  pid_t pid = 0;
  pid_t parent = 0;
  uid_t user = 0;
  char state = '?';
  std::string name;

  bool is_stopped() const { return state == 'T' || state == 't'; }
  std::string command() const;
  std::string user_name() const;
};

// Null if it is gone. The id of a thread gives its process.
std::optional<Process> find_process(pid_t pid);
std::vector<Process> all_processes();

struct Libraries {
  bool has_agent = false;
  bool has_driver = false;
};

// Null without rights over the process.
std::optional<Libraries> libraries_of(pid_t pid);

// A variable as it was when the process started.
std::optional<std::string> start_variable(pid_t pid, std::string_view name);

bool has_gpu_open(pid_t pid);
bool shares_namespace(pid_t pid, std::string_view kind);

// The command is empty if the process is gone.
ProcessFacts facts_of(pid_t pid);

}  // namespace warpsight
