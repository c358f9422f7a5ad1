#include "remote/sync/patterns.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>

#include "base/failure.h"
#include "base/text.h"

namespace warpsight::syncing {
namespace {

constexpr std::array kUsualExcludes{".git",         ".hg",       ".svn",     ".bzr",      ".jj",
                                    "CVS/",         ".vs/",      ".vscode/", ".idea/",    ".ipynb_checkpoints/",
                                    "__pycache__/", ".DS_Store", "*~",       ".*.sw?",    ".#*",
                                    "#*#",          "*.suo",     "*.sdf",    "*.opensdf", "*.VC.db",
                                    "*.VC.opendb"};

bool name_matches(const std::string& pattern, const char* name) {
  // Most patterns are plain names, and fnmatch is slow.
  const auto is_plain = [](char letter) { return std::string_view("*?[]\\").find(letter) == std::string_view::npos; };
  const std::string_view text = name;
  if (is_plain(pattern.front()) && !text.starts_with(pattern.front())) return false;
  if (is_plain(pattern.back()) && !text.ends_with(pattern.back())) return false;
  return fnmatch(pattern.c_str(), name, 0) == 0;
}

}  // namespace

Patterns::Pattern::Pattern(std::string_view text) : is_for_folders(text.ends_with('/')) {
  is_for_whole_path = text.find('/') < text.size() - 1;
  for (const std::string_view part : split(text, "/")) {
    if (part != ".") parts.emplace_back(part);
  }
  if (parts.empty()) fail("the pattern '{}' names nothing; write one such as '*.o' or build/", text);
}

bool Patterns::Pattern::matches(const std::string& path, bool is_folder) const {
  if (is_for_folders && !is_folder) return false;
  if (!is_for_whole_path) return name_matches(parts.front(), path.c_str() + (path.rfind('/') + 1));
  // How many of the path's names the parts so far can have matched.
  const std::vector<std::string_view> names = split(path, "/");
  std::vector<bool> reached(names.size() + 1);
  reached[0] = true;
  for (const std::string& part : parts) {
    std::vector<bool> next(reached.size());
    for (std::size_t count = 0; count < next.size(); count++) {
      next[count] = part == "**"
                        ? reached[count] || (count > 0 && next[count - 1])
                        : count > 0 && reached[count - 1] && name_matches(part, std::string(names[count - 1]).c_str());
    }
    reached = std::move(next);
  }
  return reached.back();
}

Patterns::Patterns(const std::vector<std::string>& includes, const std::vector<std::string>& excludes,
                   bool has_defaults)
    : includes_(includes.begin(), includes.end()), excludes_(excludes.begin(), excludes.end()) {
  if (has_defaults)
    std::ranges::transform(kUsualExcludes, std::back_inserter(excludes_),
                           [](const char* text) { return Pattern(text); });
}

bool Patterns::excludes(const std::string& path, bool is_folder) const {
  return std::ranges::any_of(excludes_, [&](const Pattern& one) { return one.matches(path, is_folder); });
}

bool Patterns::includes(const std::string& path, bool is_folder) const {
  return includes_.empty() ||
         std::ranges::any_of(includes_, [&](const Pattern& one) { return one.matches(path, is_folder); });
}

}  // namespace warpsight::syncing
