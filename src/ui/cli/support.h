#pragma once

#include <condition_variable>
#include <functional>
#include <thread>

#include "base/terminal.h"
#include "client/target/open_target.h"
#include "ui/cli/commands.h"

// What several commands share.
namespace warpsight::cli {

bool is_capable_terminal(int descriptor);
bool wants_colour(int descriptor);

std::chrono::milliseconds duration_option(std::string_view flag, std::string_view text);

// `is_slow` is for work that reads every thread of a live GPU, which takes minutes when it is full.
std::chrono::milliseconds timeout_of(const TargetOptions& options, bool is_slow = false);
CallerDetail detail_of(const TargetOptions& options);

// For --inject: loads the agent into the target, unless it has one.
void inject(const TargetOptions& options);

// On a terminal, says what is going on once it has taken over a second, and clears the line at the end.
class Progress {
 public:
  // `detail` is called on another thread.
  explicit Progress(const std::string& activity, std::function<std::string()> detail = {});

 private:
  std::jthread thread_;
};

}  // namespace warpsight::cli
