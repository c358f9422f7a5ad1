#include "remote/monitor/errand.h"

#include <csignal>

#include "base/child_process.h"
#include "base/failure.h"
#include "base/places.h"
#include "base/text.h"

namespace warpsight::monitor {

ErrandResult run_errand(const std::string& program, const std::vector<std::string>& words,
                        std::chrono::seconds timeout) try {
  const Descriptor output = memory_file({});
  const Descriptor errors = memory_file({});
  std::vector<std::string> arguments{program};
  arguments.insert(arguments.end(), words.begin(), words.end());
  const pid_t child = start_child({program, arguments, {-1, output.get(), errors.get()}});
  const std::optional<int> status = wait_for_child(child, Clock::now() + timeout);
  if (!status) {
    kill(child, SIGKILL);
    wait_for_child(child, Deadline::max());
    fail("{} did not finish in {} s", program, timeout.count());
  }
  const auto text_in = [](const Descriptor& file) {
    return std::string(as_text(map_file(file.get(), "its output").view));
  };
  return {*status == 0, text_in(output), std::string(trimmed(text_in(errors)))};
} catch (const Failure& failure) {
  return {.errors = failure.what()};
}

ErrandResult run_own_command(const std::vector<std::string>& words) {
  return run_errand(own_executable(), words, std::chrono::minutes(2));
}

}  // namespace warpsight::monitor
