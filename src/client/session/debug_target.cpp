#include "client/session/debug_target.h"

#include <thread>

#include "base/failure.h"
#include "client/target/open_target.h"
#include "os/process/agent_link.h"

namespace warpsight {
namespace {

constexpr std::chrono::seconds kStartTimeout{60};
constexpr std::chrono::seconds kExitTimeout{3};

void nap() { std::this_thread::sleep_for(std::chrono::milliseconds(5)); }

}  // namespace

DebugTarget::DebugTarget(const std::string& target, std::chrono::milliseconds timeout) {
  if (const std::optional<pid_t> pid = pid_in(target)) {
    live_ = std::make_unique<DebugSession>(*pid, timeout);
  } else {
    dump_ = DumpFile::open(target);
  }
}

bool DebugTarget::catch_start(const Interrupted& is_interrupted) {
  for (; !live_ && !launched_->exit_code() && !is_interrupted(); nap()) {
    if (const std::optional<pid_t> pid = launched_->waiting_process())
      live_ = std::make_unique<DebugSession>(*pid, kStartTimeout);
  }
  return live_ != nullptr;
}

std::optional<DebugTarget::Ending> DebugTarget::ending(std::string error, const Interrupted& is_interrupted) {
  if (!live_) {
    if (!launched_ || !launched_->exit_code()) return std::nullopt;
    return Ending{std::format("The program {} without starting CUDA, or without the agent in its environment.",
                              launched_->ending()),
                  launched_->exit_code()};
  }
  const std::optional<std::string> lost = live_->probe();
  if (!lost) return std::nullopt;
  if (error.empty()) error = *lost;
  const pid_t pid = live_->pid();
  const bool is_exiting = error.find(kTargetEnded) != std::string::npos;
  for (const Deadline end = Clock::now() + kExitTimeout; is_exiting && find_process(pid) && Clock::now() < end;) nap();
  if (!is_exiting && find_process(pid)) {
    if (launched_) launched_->kill();
    return Ending{
        std::format("The debugger no longer has process {}{}: {}.", pid, launched_ ? ", and has ended it" : "", error),
        {},
        true};
  }
  while (launched_ && !launched_->exit_code() && !is_interrupted()) nap();
  if (launched_ && launched_->exit_code())
    return Ending{std::format("The program {}.", launched_->ending()), launched_->exit_code()};
  return Ending{std::format("Process {} {}.", pid, find_process(pid) ? "is ending" : "has ended"), {}};
}

std::string DebugTarget::detach() {
  if (!live_) return launched_ ? std::format("Process {} runs on.", pid()) : "";
  const auto reply = ask_agent(pid(), protocol::Operation::kStatus);
  live_->detach();
  if (reply && reply->status.is_held != 0 && reply->status.may_resume == 0)
    return std::format("Detached. Process {} goes on with its CUDA error.", pid());
  return std::format("Detached. Process {} runs on.", pid());
}

std::string DebugTarget::kill() {
  if (dump_) fail("this is a dump, and there is no process to kill");
  if (live_ && find_process(pid())) live_->kill();
  if (launched_) launched_->kill();
  return std::format("Process {} was killed.", pid());
}

}  // namespace warpsight
