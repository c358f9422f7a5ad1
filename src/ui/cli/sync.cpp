#include <unistd.h>

#include "base/failure.h"
#include "base/json_text.h"
#include "base/places.h"
#include "base/text.h"
#include "remote/sync/receiver.h"
#include "remote/sync/sender.h"
#include "ui/cli/remote_commands.h"
#include "ui/cli/support.h"

namespace warpsight::cli {
namespace {

namespace fs = std::filesystem;

fs::path real_folder(const std::string& given) {
  std::error_code error;
  fs::path folder = fs::canonical(given, error);
  if (error || !is_directory(folder)) fail("cannot sync {}: {}", given, error ? error.message() : "it is not a folder");
  return folder;
}

syncing::SyncJob job_of(const std::string& host, const SyncOptions& options) {
  const fs::path top = real_folder(options.folder.value_or("."));
  std::vector<syncing::SourceFolder> folders{{top, ""}};
  for (const std::string& extra : options.extra_folders) {
    const std::size_t sign = fs::is_directory(extra) ? std::string::npos : extra.rfind('=');
    const fs::path local = real_folder(extra.substr(0, sign));
    std::string place =
        sign == std::string::npos ? local.filename() : fs::path(extra.substr(sign + 1)).lexically_normal();
    if (place.ends_with('/')) place.pop_back();
    folders.push_back({local, place});
  }
  return {host,
          options.destination.value_or("warpsight-sync" / top.filename()),
          folders,
          {options.includes, options.excludes, !options.has_no_default_excludes}};
}

syncing::SyncOutcome send_with_progress(const syncing::SyncJob& job) {
  std::atomic<std::uint64_t> done = 0;
  std::atomic<std::uint64_t> in_all = 0;
  const Progress progress(
      "Syncing", [&] { return in_all == 0 ? "" : std::format(", {} of {}", size_text(done), size_text(in_all)); });
  return send_folders(job, [&](std::uint64_t bytes_done, std::uint64_t bytes_in_all) {
    done = bytes_done;
    in_all = bytes_in_all;
  });
}

std::string account_of(const syncing::SyncOutcome& outcome, const std::string& host) {
  for (const syncing::Skipped& one : outcome.skipped) complain(std::format("skipped {}: {}", one.path, one.why));
  return printable(
             std::format("Sent {} of {} ({}) to {} on {}{}.", with_commas(outcome.files_sent),
                         counted(outcome.files, "file"), size_text(outcome.bytes_sent), outcome.destination, host,
                         outcome.skipped.empty() ? "" : std::format(", and skipped {}", outcome.skipped.size()))) +
         "\n";
}

}  // namespace

void sync(const std::string& host, const SyncOptions& options, bool is_json) {
  const syncing::SyncOutcome outcome = send_with_progress(job_of(host, options));
  if (!is_json) return print(account_of(outcome, host));
  Json skipped = Json::array();
  for (const syncing::Skipped& one : outcome.skipped) skipped.push_back({{"path", one.path}, {"why", one.why}});
  print(json_text({{"schema", 1},
                   {"destination", outcome.destination},
                   {"files", outcome.files},
                   {"files_sent", outcome.files_sent},
                   {"bytes_sent", outcome.bytes_sent},
                   {"skipped", skipped}}));
}

std::string sync_for(const std::string& host, const SyncOptions& options, std::vector<std::string>& program) {
  syncing::SyncJob job = job_of(host, options);
  const fs::path& top = job.folders.front().local;
  // The program is the first word, or the script that an interpreter such as python is given.
  const bool is_found_by_path = program.front().find('/') == std::string::npos;
  for (std::string& word : program) {
    if (is_found_by_path && &word == &program.front()) continue;
    const fs::path within = (top / word).lexically_normal().lexically_relative(top);
    std::error_code missing;
    if (!syncing::stays_inside(within.native()) || !is_regular_file(top / within, missing)) continue;
    if (word.starts_with('/')) word = "." / within;
    job.needed.push_back(within);
    break;
  }
  const syncing::SyncOutcome outcome = send_with_progress(job);
  print_error(account_of(outcome, host));
  return outcome.destination;
}

void sync_receive(const std::string& destination) {
  syncing::receive_folders(destination, STDIN_FILENO, remote::kAnswersDescriptor,
                           [] { complain("another sync is writing to that folder; waiting for it"); });
}

}  // namespace warpsight::cli
