#include "session/snapshot_folder.h"

#include <algorithm>

#include "base/environment.h"
#include "base/failure.h"
#include "base/places.h"
#include "base/text.h"
#include "dump/snapshot_file.h"
#include "protocol/environment.h"

namespace warpsight {
namespace {

namespace fs = std::filesystem;

constexpr std::array<std::string_view, 2> kPrefixes{"warpsight-fault-", "warpsight-hang-"};
constexpr std::string_view kSuffix = ".core.zst";

// The host is in it because many nodes may share the folder.
std::string file_name(const ProcessFacts& process, Occasion occasion) {
  std::string host = process.host;
  std::ranges::replace_if(host, [](unsigned char c) { return std::isalnum(c) == 0 && c != '-' && c != '.'; }, '_');
  const auto now = std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now());
  return std::format("{}{:%Y%m%dT%H%M%S}Z-{}-{}{}", kPrefixes[raw(occasion)], now, host, process.pid, kSuffix);
}

// Other ranks do the same at the same time, so a file may vanish at any step.
void make_room(const fs::path& folder, const fs::path& newest, std::uint64_t room) {
  std::vector<std::tuple<std::string, fs::path, std::uint64_t>> snapshots;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    const std::string name = entry.path().filename();
    const auto* prefix = std::ranges::find_if(kPrefixes, [&name](auto one) { return name.starts_with(one); });
    if (prefix == kPrefixes.end() || entry.path() == newest) continue;
    const std::uint64_t size = entry.file_size(error);
    if (!error && name.ends_with(kSuffix)) snapshots.emplace_back(name.substr(prefix->size()), entry.path(), size);
    const auto age = fs::file_time_type::clock::now() - entry.last_write_time(error);
    if (!error && name.ends_with(SnapshotFile::kUnfinishedSuffix) && age > std::chrono::hours(1))
      fs::remove(entry.path(), error);
  }
  std::ranges::sort(snapshots, std::greater());  // Newest first: the time follows the prefix.
  std::uint64_t total = 0;
  for (const auto& [time, path, size] : snapshots) {
    total += size;
    if (total > room) fs::remove(path, error);
  }
}

}  // namespace

fs::path snapshot_folder() {
  if (const fs::path chosen = environment_variable(protocol::kSnapshotFolderVariable); !chosen.empty())
    return fs::absolute(chosen);
  return state_folder() / "snapshots";
}

fs::path save_in_folder(const fs::path& folder, const ProcessFacts& process, const DumpPieces& pieces,
                        std::uint64_t cap, Occasion occasion) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) fail("cannot make the folder {}: {}", folder.string(), error.message());
  fs::path path = folder / file_name(process, occasion);
  SnapshotFile file(path);
  const std::uint64_t size = file.write(pieces);
  if (size > cap) fail("it would take {}, and the folder's cap is {}", size_text(size), size_text(cap));
  file.publish();
  make_room(folder, path, cap - size);
  return path;
}

}  // namespace warpsight
