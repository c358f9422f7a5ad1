#pragma once

#include <functional>

#include "remote/sync/source_tree.h"

namespace warpsight::syncing {

struct SyncJob {
  std::string host;
  std::string destination;  // Relative to the home folder there.
  std::vector<SourceFolder> folders;
  Patterns patterns;
  // Paths within the copy that must arrive if they exist here: the program that is about to run.
  std::vector<std::string> needed;
};

struct SyncOutcome {
  std::string destination;
  std::uint64_t files = 0;
  std::uint64_t files_sent = 0;
  std::uint64_t bytes_sent = 0;  // Before compression.
  std::vector<Skipped> skipped;
};

using SyncProgress = std::function<void(std::uint64_t bytes_done, std::uint64_t bytes_in_all)>;

SyncOutcome send_folders(const SyncJob& job, const SyncProgress& progress);

}  // namespace warpsight::syncing
