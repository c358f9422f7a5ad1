#include "os/process/cuda_use.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <format>

#include "agent/protocol/environment.h"
#include "base/descriptor.h"
#include "base/numbers.h"
#include "base/text.h"

namespace warpsight {
namespace {

struct ToolLibrary {
  std::string_view file;
  std::string_view tool;
};
constexpr std::array kToolLibraries{
    ToolLibrary{"/libsanitizer-collection.so", "compute-sanitizer"},
    ToolLibrary{"/libcuda-injection.so", "Nsight Compute"},
    ToolLibrary{"/libToolsInjection64.so", "Nsight Systems"},
};

bool holds(std::string_view text, std::string_view part) {
  return memmem(text.data(), text.size(), part.data(), part.size()) != nullptr;
}

}  // namespace

std::optional<Libraries> libraries_of(pid_t pid) {
  const std::optional<std::string> maps = read_text(proc_path(pid, "maps"));
  if (!maps) return std::nullopt;
  Libraries libraries{holds(*maps, protocol::kAgentFileName), holds(*maps, "/libcuda.so"), {}};
  if (!libraries.has_driver) return libraries;
  for (const auto& [file, tool] : kToolLibraries) {
    if (holds(*maps, file)) libraries.tool = tool;
  }
  return libraries;
}

bool has_context_thread(pid_t pid) {
  // The folder has two links of its own, and one for each thread.
  if (struct stat folder{}; stat(proc_path(pid, "task").c_str(), &folder) != 0 || folder.st_nlink == 3) return false;
  return std::ranges::any_of(threads_of(pid), [pid](pid_t thread) {
    return read_text(proc_path(pid, std::format("task/{}/comm", thread))) == "cuda-EvtHandlr\n";
  });
}

bool has_gpu_open(pid_t pid) {
  std::error_code error;
  for (std::filesystem::directory_iterator entry(proc_path(pid, "fd"), error), end; !error && entry != end;
       entry.increment(error)) {
    if (link_target(entry->path()) == "/dev/nvidiactl") return true;
  }
  return false;
}

bool is_plain_fork(pid_t pid) {
  constexpr unsigned kForkedButNoExec = 0x40;
  constexpr std::size_t kFlags = 6;  // Counted from the state, which follows the name.
  const std::string line = read_text(proc_path(pid, "stat")).value_or("");
  const std::vector<std::string_view> fields = split(std::string_view(line).substr(line.rfind(')') + 1), " ");
  return fields.size() > kFlags && (leading_number<unsigned>(fields[kFlags]) & kForkedButNoExec) != 0;
}

}  // namespace warpsight
