#include "os/symbolize/source_sizes.h"

#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <map>

#include "base/descriptor.h"
#include "base/numbers.h"
#include "base/text.h"
#include "os/process/process.h"

namespace warpsight {
namespace {

double seconds_in(const timespec& time) {
  return static_cast<double>(time.tv_sec) + (static_cast<double>(time.tv_nsec) / 1e9);
}

// In seconds since 1970.
std::optional<double> start_time_of(pid_t pid) {
  constexpr std::size_t kStartField = 19;  // After the name, which may hold anything.
  const std::string text = read_text(proc_path(pid, "stat")).value_or("");
  const std::vector<std::string_view> fields = split(std::string_view(text).substr(text.rfind(')') + 1), " ");
  if (fields.size() <= kStartField) return std::nullopt;
  timespec now{};
  timespec since_boot{};
  clock_gettime(CLOCK_REALTIME, &now);
  clock_gettime(CLOCK_BOOTTIME, &since_boot);
  const auto ticks = static_cast<double>(leading_number<std::uint64_t>(fields[kStartField]));
  return seconds_in(now) - seconds_in(since_boot) + (ticks / static_cast<double>(sysconf(_SC_CLK_TCK)));
}

}  // namespace

void note_source_sizes(pid_t pid, std::span<HostFrame> frames) {
  // A start time is in whole ticks, and a file server's clock is not ours.
  constexpr double kLeeway = 1;
  const std::optional<double> start = start_time_of(pid);
  std::map<std::string, std::optional<std::uint64_t>> sizes;
  for (HostFrame& frame : frames) {
    if (!frame.file || !start) continue;
    const auto [known, is_new] = sizes.try_emplace(*frame.file);
    const std::string path = proc_path(pid, frame.file->starts_with('/') ? "root" : "cwd/").string() + *frame.file;
    if (struct stat status{}; is_new && stat(path.c_str(), &status) == 0)
      known->second = seconds_in(status.st_mtim) > *start + kLeeway ? 0 : status.st_size;
    frame.file_size = known->second;
  }
}

}  // namespace warpsight
