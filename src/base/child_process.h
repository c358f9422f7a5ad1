#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "base/descriptor.h"
#include "base/environment.h"

namespace warpsight {

struct ChildOptions {
  std::string program;                 // Looked up in PATH unless it has a slash.
  std::vector<std::string> arguments;  // From argv[0] on.
  std::vector<int> descriptors;        // The child's 0, 1, 2 and so on; -1 gives /dev/null.
  // These replace or add to our own.
  Variables variables{};  // NOLINT(readability-redundant-member-init): so that it may be left out.
  bool has_own_session = false;
};

// The child starts with default signal handling and nothing blocked.
pid_t start_child(const ChildOptions& options);

// The child's wait status, or null if it still runs at the deadline.
std::optional<int> wait_for_child(pid_t child, Deadline deadline);

// Closes every descriptor from `first` up, for a process that may outlive whoever passed them on.
void close_descriptors_from(int first);

}  // namespace warpsight
