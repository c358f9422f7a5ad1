#pragma once

#include <map>
#include <set>
#include <utility>
#include <vector>

#include "core/cubin/frame.h"
#include "core/model/host_state.h"

namespace warpsight {

// No view of a report shows more than so many lines on either side of a frame's own.
constexpr std::uint32_t kLinesAround = 2;

// The place of a host frame. If its source was missing even while the program ran, it counts as a library's, and gets
// no note.
Frame source_place_of(const HostFrame& frame);

// Finds the lines that a report quotes.
class SourceFiles {
 public:
  struct Mapping {
    std::string built_in;
    std::string found_in;
  };

  // Lines by file and number.
  using Quotes = std::map<std::string, std::map<std::uint32_t, std::string>>;

  explicit SourceFiles(std::vector<Mapping> mappings = {}) : mappings_(std::move(mappings)) {}

  // Null if the file is not here, or is not the one that was compiled.
  std::optional<std::string> line_of(const Frame& frame);
  // Lines of the frame's file, with their indentation; fewer where it ends.
  std::vector<std::string> lines_of(const Frame& frame, std::uint32_t first, std::uint32_t last);
  std::string local_path(const std::string& path) const;

  // For another machine, which may lack the files: `quote` adds lines to `quotes` here, and `offer` takes them there.
  void quote(const Frame& frame, std::uint32_t first, std::uint32_t last, Quotes& quotes);
  void offer(const Quotes& quotes);

  const std::set<std::string>& missing() const { return missing_; }
  const std::set<std::string>& changed() const { return changed_; }

 private:
  std::vector<std::string> offered_lines(const std::string& file, std::uint32_t first, std::uint32_t last);

  std::vector<Mapping> mappings_;
  Quotes offered_;
  std::map<std::string, std::optional<std::string>> contents_;
  std::set<std::string> missing_;
  std::set<std::string> changed_;
};

}  // namespace warpsight
