#pragma once

#include <string>
#include <vector>

namespace warpsight::syncing {

// Which files travel. docs/remote.md describes the patterns.
class Patterns {
 public:
  Patterns(const std::vector<std::string>& includes, const std::vector<std::string>& excludes, bool has_defaults);

  // `path` is within the copy.
  bool excludes(const std::string& path, bool is_folder) const;
  // True for all, where no pattern says what to include.
  bool includes(const std::string& path, bool is_folder) const;

 private:
  struct Pattern {
    explicit Pattern(std::string_view text);
    bool matches(const std::string& path, bool is_folder) const;

    bool is_for_folders = false;
    bool is_for_whole_path = false;
    std::vector<std::string> parts;
  };

  std::vector<Pattern> includes_;
  std::vector<Pattern> excludes_;
};

}  // namespace warpsight::syncing
