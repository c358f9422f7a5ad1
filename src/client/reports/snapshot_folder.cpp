#include "client/reports/snapshot_folder.h"

#include <algorithm>
#include <regex>

#include "agent/protocol/environment.h"
#include "base/environment.h"
#include "base/failure.h"
#include "base/places.h"
#include "base/text.h"
#include "core/dump/snapshot_file.h"
#include "os/process/job_place.h"
#include "os/process/process.h"

namespace warpsight {
namespace {

namespace fs = std::filesystem;
using WallClock = std::chrono::system_clock;

constexpr std::string_view kStallPrefix = "warpsight-stall-";
constexpr std::array<std::string_view, 5> kPrefixes{"warpsight-fault-", "warpsight-hang-", kStallPrefix, kStallPrefix,
                                                    "warpsight-check-"};
constexpr std::string_view kSuffix = ".core.zst";

// Without this, the last of a large job's ranks would remove the snapshot of the one that failed first.
constexpr std::chrono::minutes kSameFailure{10};

std::string time_part(WallClock::time_point time) {
  return std::format("{:%Y%m%dT%H%M%S}Z", std::chrono::floor<std::chrono::milliseconds>(time));
}

std::string name_part(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return std::isalnum(c) == 0 && c != '-' && c != '.'; }, '_');
  return text;
}

std::string job_part(const JobPlace& job) { return job.id ? std::format("-job{}-rank", name_part(*job.id)) : "-rank"; }

// Many nodes may share the folder, and containers may have the same host name and pid.
std::string process_part(const ProcessFacts& process) {
  const std::string rank = process.job ? job_part(*process.job) + std::to_string(process.job->rank) : "";
  return std::format("-{}-{}{}", name_part(process.host), process.pid, rank);
}

fs::path folder_by(const VariableLookUp& variable) {
  if (const std::string chosen = variable(protocol::kSnapshotFolderVariable); !chosen.empty())
    return with_home_expanded(chosen, variable);
  return state_folder_by(variable) / "snapshots";
}

// Whole or unfinished. A user who renames or copies a snapshot, to keep it, breaks the pattern.
bool is_automatic_name(const std::string& name) {
  static const std::regex pattern(
      R"(warpsight-(fault|hang|stall|check)-\d{8}T\d{6}\.\d{3}Z-[\w.-]*-\d+((-job[\w.-]*)?-rank\d+)?\.(core\.zst|json)(\.\w{6}\.partial)?)");
  return std::regex_match(name, pattern);
}

// Other ranks do the same at the same time, so a file may vanish at any step.
std::vector<fs::path> make_room(const fs::path& folder, const fs::path& newest, std::uint64_t room,
                                const ProcessFacts& process) {
  const std::optional<JobPlace>& job = process.job;
  const bool is_stall = newest.filename().string().starts_with(kStallPrefix);
  const std::string own_job = job ? job_part(*job) : "";
  const std::string recently = time_part(WallClock::now() - kSameFailure);
  std::vector<std::tuple<bool, std::string, fs::path, std::uint64_t>> snapshots;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    const std::string name = entry.path().filename();
    const auto* prefix = std::ranges::find_if(kPrefixes, [&name](auto one) { return name.starts_with(one); });
    if (!is_automatic_name(name) || entry.path() == newest) continue;
    if (is_stall && *prefix == kStallPrefix && name.find(process_part(process) + ".") != std::string::npos &&
        fs::remove(entry.path(), error))
      continue;
    if (job && name.find(own_job) != std::string::npos && name.substr(prefix->size()) > recently) continue;
    const std::uint64_t size = entry.file_size(error);
    if (!error && !name.ends_with(SnapshotFile::kUnfinishedSuffix))
      snapshots.emplace_back(*prefix != kStallPrefix, name.substr(prefix->size()), entry.path(), size);
    const auto age = fs::file_time_type::clock::now() - entry.last_write_time(error);
    if (!error && name.ends_with(SnapshotFile::kUnfinishedSuffix) && age > std::chrono::hours(1))
      fs::remove(entry.path(), error);
  }
  std::ranges::sort(snapshots, std::greater());  // Stalls last, and newest first: the time follows the prefix.
  std::uint64_t total = 0;
  std::vector<fs::path> removed;
  for (const auto& [is_finding, time, path, size] : snapshots) {
    total += size;
    if (total > room && !(is_stall && is_finding) && fs::remove(path, error)) removed.push_back(path);
  }
  return removed;
}

}  // namespace

fs::path snapshot_folder() { return fs::absolute(folder_by(environment_variable)); }

fs::path snapshot_folder_of(pid_t pid) {
  const ProcessEnvironment variables = job_clues_of(pid).variables;
  return folder_by([&variables](const char* name) { return variables[name].value_or(""); });
}

std::vector<fs::path> snapshots_of_this_host(const fs::path& folder) {
  const std::string host = std::format("Z-{}-", name_part(host_name()));
  std::vector<fs::path> found;
  std::error_code error;
  for (const fs::path& path : fs::directory_iterator(folder, error)) {
    const std::string name = path.filename();
    if (is_automatic_name(name) && !name.ends_with(SnapshotFile::kUnfinishedSuffix) &&
        !name.starts_with(kStallPrefix) && contains_any(name, {host}))
      found.push_back(path);
  }
  return found;
}

std::optional<fs::path> last_snapshot(pid_t pid, Occasion occasion) {
  // In a container, every run has the same pid and host name. A start time is in whole ticks.
  const std::chrono::duration<double> start(start_time_of(pid).value_or(0) - 0.02);
  const std::string_view prefix = kPrefixes[raw(occasion)];
  const std::string earliest =
      std::string(prefix) + time_part(WallClock::time_point(std::chrono::floor<WallClock::duration>(start)));
  const std::regex own(std::format(R"(Z-{}-{}(-job.*|-rank\d+)?\.(core\.zst|json)$)", name_part(host_name()), pid));
  std::optional<fs::path> newest;
  for (const fs::path& path : snapshots_of_this_host(snapshot_folder_of(pid))) {
    const std::string name = path.filename();
    if (name.starts_with(prefix) && name > earliest && std::regex_search(name, own)) newest = std::max(newest, {path});
  }
  return newest;
}

std::optional<double> saved_fault_time(pid_t pid) try {
  const std::optional<fs::path> path = last_snapshot(pid, Occasion::kFault);
  return path ? DumpFile::open(*path)->process().faulted_at : std::nullopt;
} catch (const std::runtime_error&) {
  return std::nullopt;
}

SavedSnapshot save_in_folder(const fs::path& folder, const ProcessFacts& process, const DumpPieces& pieces,
                             std::uint64_t cap, Occasion occasion) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) fail("cannot make the folder {}: {}", folder.string(), error.message());
  fs::path path = folder / std::format("{}{}{}{}", kPrefixes[raw(occasion)], time_part(WallClock::now()),
                                       process_part(process), occasion >= Occasion::kStallOfHost ? ".json" : kSuffix);
  SnapshotFile file(path);
  const std::uint64_t size = file.write(pieces);
  if (size > cap) fail("it would take {}, and the folder's cap is {}", size_text(size), size_text(cap));
  file.publish();
  return {path, make_room(folder, path, cap - size, process)};
}

}  // namespace warpsight
