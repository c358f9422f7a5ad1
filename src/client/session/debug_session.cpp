#include "client/session/debug_session.h"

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

DebugSession::DebugSession(std::function<void(const std::string&)> log, Interrupted interrupted)
    : is_interrupted(std::move(interrupted)), debugger({{std::move(log), is_interrupted}, [](int) {}}) {}

Stop DebugSession::attach(const std::string& target, std::chrono::milliseconds timeout) {
  if (const std::optional<pid_t> process = pid_in(target)) {
    live_ = std::make_unique<ControlSession>(*process, timeout);
    return debugger.open(*live_, live_.get());
  }
  dump_ = DumpFile::open(target);
  return debugger.open(*dump_, nullptr);
}

bool DebugSession::catch_start(const Interrupted& give_up) {
  for (; !live_ && !launched_->exit_status() && !give_up(); nap()) {
    if (const std::optional<pid_t> process = launched_->waiting_process())
      live_ = std::make_unique<ControlSession>(*process, kStartTimeout);
  }
  if (live_) debugger.open(*live_, live_.get());
  return live_ != nullptr;
}

void DebugSession::forget_target() {
  debugger.close();
  launched_.reset();
  live_.reset();
  dump_.reset();
}

std::optional<DebugSession::Ending> DebugSession::notice_ending(const std::string& error) {
  std::optional<Ending> ending = find_ending(error);
  if (!ending) return ending;
  forget_target();
  return last_ending_ = ending;
}

std::optional<DebugSession::Ending> DebugSession::find_ending(std::string error) {
  if (!live_) {
    const std::optional<ExitStatus> status = launched_ ? launched_->exit_status() : std::nullopt;
    if (!status) return std::nullopt;
    return Ending{
        std::format("The program {} without starting CUDA, or without the agent in its environment.", status->text()),
        status->shell_code()};
  }
  const std::optional<std::string> lost = live_->probe();
  if (!lost) return std::nullopt;
  if (error.empty()) error = *lost;
  const pid_t pid = live_->pid();
  const bool is_exiting = live_->has_program_ended();
  for (const Deadline end = Clock::now() + kExitTimeout; is_exiting && find_process(pid) && Clock::now() < end;) nap();
  if (!is_exiting && find_process(pid)) {
    if (launched_) launched_->kill();
    return Ending{
        std::format("The debugger no longer has process {}{}: {}.", pid, launched_ ? ", and has ended it" : "", error),
        {},
        true};
  }
  while (launched_ && !launched_->exit_status() && !is_interrupted()) nap();
  if (const std::optional<ExitStatus> status = launched_ ? launched_->exit_status() : std::nullopt)
    return Ending{std::format("The program {}.", status->text()), status->shell_code()};
  return Ending{std::format("Process {} {}.", pid, find_process(pid) ? "is ending" : "has ended"), {}};
}

std::string DebugSession::detach() {
  if (!has_target()) fail("no program is running");
  std::string outcome = launched_ ? std::format("Process {} runs on.", pid()) : "";
  if (live_) {
    const auto reply = ask_agent(pid(), protocol::Operation::kStatus);
    const bool gets_error = reply && reply->status.is_held != 0 && reply->status.may_resume == 0;
    live_->detach();
    outcome = std::format("Detached. Process {} {}.", pid(), gets_error ? "goes on with its CUDA error" : "runs on");
  }
  forget_target();
  return outcome;
}

std::string DebugSession::kill() {
  if (!has_target()) fail("no program is running");
  if (dump_) fail("this is a dump, and there is no process to kill");
  const pid_t killed = pid();
  if (live_ && find_process(killed)) live_->kill();
  if (launched_) launched_->kill();
  forget_target();
  return std::format("Process {} was killed.", killed);
}

std::string DebugSession::leave(std::optional<bool> kills) {
  if (pid() == 0) return {};
  if (const std::optional<Ending> ending = notice_ending()) return ending->text;
  return kills.value_or(was_launched()) ? kill() : detach();
}

}  // namespace warpsight
