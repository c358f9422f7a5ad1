#include "client/job/saved.h"

#include <algorithm>
#include <atomic>
#include <fstream>
#include <future>
#include <ranges>
#include <set>

#include "base/failure.h"
#include "base/places.h"
#include "base/text.h"
#include "client/job/activity.h"
#include "client/job/local_ranks.h"
#include "core/report/json.h"
#include "os/process/job_place.h"

namespace warpsight::job {
namespace {

namespace fs = std::filesystem;

constexpr std::uintmax_t kLargestJsonReport = 64 << 20;
constexpr std::chrono::minutes kDumpTimeout{10};

// A job's folder holds its logs too.
bool is_named_like_report(const fs::path& path) {
  const std::string name = path.filename();
  const auto is_ending = [&name](std::string_view ending) { return name.ends_with(ending); };
  return !name.starts_with('.') &&
         std::ranges::any_of(std::array{".json", ".core", ".core.zst", ".core.gz", ".nvcudmp"}, is_ending);
}

std::vector<std::string> files_at(const std::vector<std::string>& paths) {
  std::vector<std::string> files;
  for (const std::string& path : paths) {
    std::error_code error;
    const fs::file_status kind = fs::status(path, error);
    if (error) fail("cannot read {}: {}", path, error.message());
    if (is_regular_file(kind)) {
      files.push_back(path);
      continue;
    }
    std::set<std::string> inside;
    for (const fs::path& entry : fs::directory_iterator(path, error)) {
      if (is_named_like_report(entry)) inside.insert(entry);
    }
    if (error) fail("cannot read {}: {}", path, is_directory(kind) ? error.message() : "it is not a file or a folder");
    if (inside.empty()) fail("{} holds no file that ends in .json, .core, .core.zst, .core.gz or .nvcudmp", path);
    files.insert(files.end(), inside.begin(), inside.end());
  }
  return files;
}

bool starts_like_json(const std::string& path) {
  std::array<char, 64> start{};
  const std::string_view text(start.data(), std::ifstream(path).read(start.data(), start.size()).gcount());
  const std::size_t first = text.find_first_not_of("\xef\xbb\xbf \t\r\n");
  return path.ends_with(".json") || (first != std::string_view::npos && text[first] == '{');
}

Unread unread_file(const std::string& path, std::string reason) {
  Unread unread{{}, std::move(reason)};
  unread.who.file = path;
  return unread;
}

std::string json_in(const std::string& path) {
  if (fs::file_size(path) > kLargestJsonReport)
    fail("it is over {}, the limit for a JSON report", size_text(kLargestJsonReport));
  std::optional<std::string> text = read_text(path);
  if (!text) fail_errno("it cannot be read");
  return std::move(*text);
}

Report process_report_in(const std::string& text) {
  Report report = report_from_json(text);
  if (report.devices.empty() && !report.verdict && report.faults.empty()) fail("it is not the report of one process");
  return report;
}

void take_saved(Merger& ranks, const std::optional<std::string>& job, const std::string& path,
                const std::string& text) {
  const Report report = process_report_in(text);
  Rank member = rank_of_report(report, ranks.ledgers);
  member.file = path;
  if (!job || !member.job || is_part_of_job(*member.job, *job)) ranks.add(signature_of(report), {member}, text);
}

// Returns the files that are not JSON.
std::vector<std::string> read_json_reports(const std::vector<std::string>& files, const std::optional<std::string>& job,
                                           std::size_t threads, Merger& ranks) {
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    std::pair<Merger, std::vector<std::string>> done;
    for (std::size_t i = 0; (i = next++) < files.size();) {
      const std::string& path = files[i];
      try {
        if (!fs::is_regular_file(path)) fail("it is not a regular file");
        if (!starts_like_json(path)) {
          done.second.push_back(path);
          continue;
        }
        take_saved(done.first, job, path, json_in(path));
      } catch (const std::runtime_error& error) {
        done.first.unread.push_back(unread_file(path, error.what()));
      }
    }
    return done;
  };
  std::vector<std::future<decltype(work())>> workers(threads);
  for (auto& worker : workers) worker = std::async(std::launch::async, work);
  std::vector<std::string> dumps;
  for (auto& worker : workers) {
    auto [part, others] = worker.get();
    ranks.add(std::move(part));
    dumps.insert(dumps.end(), others.begin(), others.end());
  }
  return dumps;
}

}  // namespace

Report read_json_report(const std::string& path) try {
  return process_report_in(json_in(path));
} catch (const std::runtime_error& error) {
  fail("cannot read {}: {}", path, error.what());
}

void read_saved(const std::vector<std::string>& paths, const std::optional<std::string>& job, Merger& ranks) {
  const std::size_t threads = std::clamp(std::thread::hardware_concurrency(), 1U, 16U);
  Merger saved;
  SubprocessPool pool;
  for (const std::string& path : read_json_reports(files_at(paths), job, threads, saved)) {
    const auto take = [&, path](const std::string& output, const std::string& trouble) {
      if (output.empty()) return saved.unread.push_back(unread_file(path, trouble));
      take_saved(saved, job, path, output);
    };
    // With its folder, so that it is never taken for a pid or an option.
    pool.add({own_executable(), "report", "--json", fs::path(".") / path}, whole_output(kDumpTimeout, take));
  }
  pool.run(threads);
  std::vector<const Rank*> members;
  for (const Merger::Bin& bin : std::views::values(saved.bins)) {
    for (const Rank& member : bin.members) members.push_back(&member);
  }
  require_one_job(members);
  ranks.add(std::move(saved));
}

}  // namespace warpsight::job
