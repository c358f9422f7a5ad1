#pragma once

#include <filesystem>

#include "base/descriptor.h"
#include "core/dump/dump_writer.h"

namespace warpsight {

// A file, readable by its owner only, that gets its name once it is whole. Making it early shows a bad path early.
class SnapshotFile {
 public:
  explicit SnapshotFile(std::filesystem::path path);
  SnapshotFile(const SnapshotFile&) = delete;
  SnapshotFile& operator=(const SnapshotFile&) = delete;
  ~SnapshotFile();

  // From here on, a signal that ends the process first removes the unfinished files.
  static void clean_up_on_signals();

  static constexpr std::string_view kUnfinishedSuffix = ".partial";

  const std::filesystem::path& unfinished_path() const { return unfinished_; }

  // Compresses if the name ends in ".zst" or ".gz". Returns the size on disk.
  std::uint64_t write(const DumpPieces& pieces);

  // For a file that is too large to be held whole. It is never compressed.
  void append(ByteView bytes) { write_all(file_.get(), bytes, path_.string()); }

  // Gives the written file its name.
  void publish();

 private:
  void write_zstd(const DumpPieces& pieces);
  void write_gzip(const DumpPieces& pieces);

  std::filesystem::path path_;
  std::filesystem::path unfinished_;
  Descriptor file_;
};

}  // namespace warpsight
