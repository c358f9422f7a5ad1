#pragma once

#include <filesystem>

#include "remote/sync/entry.h"
#include "remote/sync/patterns.h"

namespace warpsight::syncing {

struct SourceFolder {
  std::filesystem::path local;
  std::string place;  // Within the copy; empty for its top.
};

struct Skipped {
  std::string path;  // Within the copy.
  std::string why;
};

// What there is to send.
class SourceTree {
 public:
  SourceTree(std::vector<SourceFolder> folders, const Patterns& patterns);

  std::filesystem::path local_path(const std::string& path) const;

  std::vector<Entry> entries;
  std::vector<Skipped> skipped;

 private:
  void add_contents(int folder, const std::string& place, const Patterns& patterns, bool is_included);
  void add(int folder, const std::string& name, const std::string& path, const Patterns& patterns, bool is_included);

  std::vector<SourceFolder> folders_;
};

}  // namespace warpsight::syncing
