#include "remote/sync/source_tree.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <ranges>

#include "base/descriptor.h"
#include "base/failure.h"
#include "base/text.h"

namespace warpsight::syncing {
namespace {

std::vector<std::string> names_in(int folder) {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(fdopendir(dup(folder)), closedir);
  if (!listing) fail_errno("cannot list a folder");
  std::vector<std::string> names;
  while (const dirent* item = readdir(listing.get())) {
    if (stays_inside(item->d_name)) names.emplace_back(item->d_name);
  }
  std::ranges::sort(names);
  return names;
}

bool is_within(const std::string& path, const std::string& place) { return (path + "/").starts_with(place + "/"); }

}  // namespace

SourceTree::SourceTree(std::vector<SourceFolder> folders, const Patterns& patterns) : folders_(std::move(folders)) {
  for (const auto& [local, place] : folders_) {
    const Descriptor folder(open(local.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    struct stat facts{};
    if (!folder || fstat(folder.get(), &facts) != 0) fail_errno("cannot sync " + local.string());
    if (&place != &folders_.front().place) {
      const auto clashes = [&place](const Entry& entry) {
        return is_within(entry.path, place) || (entry.type != Entry::Type::kFolder && is_within(place, entry.path));
      };
      if (!stays_inside(place) || std::ranges::any_of(entries, clashes))
        fail("{0} cannot go to '{1}' in the copy; choose a free name there with --also {0}=NAME", local.string(),
             place);
      entries.push_back({place, Entry::Type::kFolder, facts.st_mode & kKeptModeBits});
    }
    add_contents(folder.get(), place, patterns, false);
  }
}

std::filesystem::path SourceTree::local_path(const std::string& path) const {
  for (const auto& [local, place] : std::span(folders_).subspan(1) | std::views::reverse) {
    if (path.starts_with(place + "/")) return local / path.substr(place.size() + 1);
  }
  return folders_.front().local / path;
}

void SourceTree::add_contents(int folder, const std::string& place, const Patterns& patterns, bool is_included) {
  for (const std::string& name : names_in(folder))
    add(folder, name, place.empty() ? name : std::string(place).append("/").append(name), patterns, is_included);
}

void SourceTree::add(int folder, const std::string& name, const std::string& path, const Patterns& patterns,
                     bool is_included) {
  struct stat facts{};
  if (fstatat(folder, name.c_str(), &facts, AT_SYMLINK_NOFOLLOW) != 0)
    return skipped.push_back({path, error_text(errno)});
  const bool is_folder = S_ISDIR(facts.st_mode);
  if (patterns.excludes(path, is_folder)) return;
  is_included = is_included || patterns.includes(path, is_folder);
  if (!is_included && !is_folder) return;
  if (entries.size() >= kMostEntries)
    fail("the folder has over {} files, the limit; leave some out with --exclude", with_commas(kMostEntries));
  if (path.size() >= PATH_MAX) return skipped.push_back({path, error_text(ENAMETOOLONG)});
  const mode_t mode = facts.st_mode & kKeptModeBits;
  if (S_ISREG(facts.st_mode))
    return entries.push_back({path, Entry::Type::kFile, mode, facts.st_size, modified_ns_of(facts)});
  if (S_ISLNK(facts.st_mode)) {
    std::array<char, PATH_MAX> target{};
    if (readlinkat(folder, name.c_str(), target.data(), target.size() - 1) < 0)
      return skipped.push_back({path, error_text(errno)});
    return entries.push_back({.path = path, .type = Entry::Type::kLink, .link_target = target.data()});
  }
  if (!is_folder) return skipped.push_back({path, "it is a socket, pipe or device"});
  const Descriptor inner(openat(folder, name.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  if (!inner) return skipped.push_back({path, error_text(errno)});
  entries.push_back({path, Entry::Type::kFolder, mode});
  const std::size_t count = entries.size();
  add_contents(inner.get(), path, patterns, is_included);
  if (!is_included && entries.size() == count) entries.pop_back();
}

}  // namespace warpsight::syncing
