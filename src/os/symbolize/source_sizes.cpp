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
