#pragma once

#include <filesystem>

#include "core/dump/dump_writer.h"

namespace warpsight {

constexpr std::uint64_t kSnapshotFolderCap = std::uint64_t{1} << 30;

enum class Occasion : std::uint8_t {
  kFault,
  kHang,
  kStall,        // Found by the watch that is on by default, so it may be nothing. Only a process's latest is kept.
  kStallOfHost,  // The same, as the JSON of a report for which the GPU was not read.
  kFinding,      // Of --check. It is the JSON of its report.
};

// WARPSIGHT_SNAPSHOT_DIR, or else warpsight/snapshots in the XDG state folder.
std::filesystem::path snapshot_folder();

// The same for a process on this machine, by its variables.
std::filesystem::path snapshot_folder_of(pid_t pid);

// The automatic snapshots of faults, findings and hangs that this machine has saved there.
std::vector<std::filesystem::path> snapshots_of_this_host(const std::filesystem::path& folder);

// The newest that a process on this machine has saved on such an occasion, and the time of its last fault.
std::optional<std::filesystem::path> last_snapshot(pid_t pid, Occasion occasion);
std::optional<double> saved_fault_time(pid_t pid);

struct SavedSnapshot {
  std::filesystem::path path;
  std::vector<std::filesystem::path> removed;
};

// Saves an automatic snapshot, and removes the oldest ones until all together fit the cap. Files that warpsight has not
// named are left alone, and so is what the process's job has saved in the last minutes. A stall never
// removes the snapshot of a fault or a hang.
SavedSnapshot save_in_folder(const std::filesystem::path& folder, const ProcessFacts& process, const DumpPieces& pieces,
                             std::uint64_t cap = kSnapshotFolderCap, Occasion occasion = Occasion::kFault);

}  // namespace warpsight
