#pragma once

#include <filesystem>

#include "dump/dump_writer.h"

namespace warpsight {

constexpr std::uint64_t kSnapshotFolderCap = std::uint64_t{1} << 30;

enum class Occasion : std::uint8_t { kFault, kHang };

// WARPSIGHT_SNAPSHOT_DIR, or else warpsight/snapshots in the XDG state folder.
std::filesystem::path snapshot_folder();

// Saves an automatic snapshot, and removes the oldest ones until all together fit the cap. Other files are left alone.
std::filesystem::path save_in_folder(const std::filesystem::path& folder, const ProcessFacts& process,
                                     const DumpPieces& pieces, std::uint64_t cap = kSnapshotFolderCap,
                                     Occasion occasion = Occasion::kFault);

}  // namespace warpsight
