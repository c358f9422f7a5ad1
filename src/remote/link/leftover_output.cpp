#include "remote/link/leftover_output.h"

#include <algorithm>

#include "base/log.h"
#include "base/pipes.h"
#include "base/places.h"

namespace warpsight::remote {
namespace {

constexpr std::uint64_t kMostLeftoverOutput = 64 << 20;

Descriptor open_output_file(pid_t command) {
  try {
    const std::filesystem::path folder = state_folder() / "output";
    create_directories(folder);
    const std::filesystem::path path = folder / std::format("{}-{}.txt", host_name(), command);
    return Descriptor(open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR));
  } catch (const std::exception& error) {
    write_log(LogLevel::kError, "the program's output cannot be saved: {}", error.what());
    return {};
  }
}

}  // namespace

void save_leftover_output(std::span<const Descriptor> pipes, pid_t command) {
  std::vector<pollfd> sources;
  for (const Descriptor& pipe : pipes) sources.push_back({pipe.get(), POLLIN, 0});
  Descriptor file;
  std::array<char, 65536> chunk;
  for (std::uint64_t total = 0; std::ranges::any_of(sources, [](const pollfd& one) { return one.fd >= 0; });) {
    poll_until(sources, Deadline::max());
    for (pollfd& source : sources) {
      const ssize_t count = source.revents != 0 ? read(source.fd, chunk.data(), chunk.size()) : -1;
      if (count == 0) source.fd = -1;
      if (count <= 0 || total >= kMostLeftoverOutput) continue;
      if (total == 0) file = open_output_file(command);
      total += count;
      std::ignore = write(file.get(), chunk.data(), count);  // A full disk must not stop the reading.
      if (total >= kMostLeftoverOutput)
        dprintf(file.get(), "\nwarpsight: the rest is over the limit, and is dropped\n");
    }
  }
}

}  // namespace warpsight::remote
