#include "remote/monitor/history.h"

#include <sys/stat.h>

#include <fstream>
#include <ranges>
#include <set>

#include "base/log.h"
#include "client/reports/snapshot_folder.h"
#include "core/report/json.h"
#include "remote/monitor/own_command.h"

namespace warpsight::monitor {
namespace {

namespace fs = std::filesystem;

// It has an empty file with the name of each such snapshot.
fs::path dismissals() { return state_folder() / "dismissed"; }

void post_saved(Board& board, const fs::path& snapshot, std::int64_t time) {
  const CommandResult result = run_own_command({"report", "--json", "--", snapshot});
  if (!result.has_succeeded) return write_log(LogLevel::kError, "{}", result.complaint);
  Notice notice = Notice::of(report_from_json(result.output));
  notice.snapshot = snapshot;
  board.post(std::move(notice), time);
}

}  // namespace

void read_history(Board& board, const std::atomic<bool>& is_stopping) try {
  std::set<fs::path> folders{snapshot_folder()};
  for (const std::int32_t pid : std::views::keys(board.held())) folders.insert(snapshot_folder_of(pid));
  std::set<std::pair<std::int64_t, fs::path>, std::greater<>> snapshots;
  for (const fs::path& folder : folders) {
    for (const fs::path& path : snapshots_of_this_host(folder)) {
      std::error_code unknown;
      if (struct stat facts{}; stat(path.c_str(), &facts) == 0 && !fs::exists(dismissals() / path.filename(), unknown))
        snapshots.emplace(facts.st_mtime, path);
    }
  }
  for (const auto& [time, path] : std::views::take(snapshots, Board::kMostPastNotices)) {
    if (!is_stopping) post_saved(board, path, time);
  }
  // A hold whose snapshot could not be saved. A report never ends a hold.
  for (const auto& [pid, notice] : board.held()) {
    if (is_stopping || notice.snapshot) continue;
    const CommandResult result = run_own_command({"report", std::to_string(pid), "--json", "--looks=1"});
    if (result.has_succeeded) board.describe_hold(Notice::of(report_from_json(result.output)));
  }
} catch (const std::runtime_error& error) {
  write_log(LogLevel::kError, "cannot read the earlier faults: {}", error.what());
}

void remember_dismissal(const Notice& notice) {
  if (!notice.snapshot) return;
  std::error_code error;
  fs::create_directories(dismissals(), error);
  const std::ofstream marker(dismissals() / fs::path(*notice.snapshot).filename());
  if (!marker) write_log(LogLevel::kError, "cannot write in {}", dismissals().string());
}

}  // namespace warpsight::monitor
