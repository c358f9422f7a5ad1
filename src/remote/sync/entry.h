#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace warpsight::syncing {

// A file, folder or link, as the sender lists it. A folder comes before what it holds.
struct Entry {
  enum class Type : char { kFile = 'f', kFolder = 'd', kLink = 'l' };

  std::string path;  // Within the copy.
  Type type = Type::kFile;
  mode_t mode = 0;
  std::int64_t size = 0;
  std::int64_t modified_ns = 0;
  std::string link_target;

  bool operator==(const Entry&) const = default;
};

constexpr std::size_t kMostEntries = 1'000'000;
constexpr mode_t kKeptModeBits = 0777;
// Of the receiver's own files, which are never copied.
constexpr std::string_view kOwnPrefix = ".warpsight-sync";

namespace step {
// From the sender: the list, its end, then a transfer for each file that was wanted, and the end.
constexpr char kList = 'L';
constexpr char kEndOfList = 'E';
constexpr char kSameContent = 'S';  // The file's index, as in the next.
constexpr char kBeginFile = 'F';
constexpr char kData = 'D';
constexpr char kEndFile = 'C';  // A file that does not get this is dropped.
constexpr char kDone = 'Q';     // In answer too, with the copy's full path.
// From the receiver.
constexpr char kWanted = 'W';  // The index, and the hash of a file of that size that is there.
constexpr char kFailed = 'K';  // Text for the user.
}  // namespace step

std::int64_t modified_ns_of(const struct stat& facts);

// True for a relative path without empty, "." or ".." parts, or a name of the receiver's own.
bool stays_inside(std::string_view path);

std::string packed(std::string_view bytes);
std::string unpacked(std::string_view bytes);

std::string list_body(std::span<const Entry> entries);
// Fails if a path could lead out of the copy.
std::vector<Entry> entries_in(std::string_view body);

// Reads from where the file stands to its end. Empty if it cannot.
std::string content_hash(int file);

}  // namespace warpsight::syncing
