#include "session/open_target.h"

#include <charconv>

#include "base/failure.h"
#include "host/agent_link.h"
#include "session/snapshot_selection.h"

namespace warpsight {

std::optional<pid_t> pid_in(std::string_view target) {
  if (target.empty() || target.find_first_not_of("0123456789") != std::string_view::npos) return std::nullopt;
  pid_t pid = 0;
  if (std::from_chars(target.data(), target.data() + target.size(), pid).ec != std::errc())
    fail("there is no process {}: no pid is that large", target);
  return pid;
}

OpenTarget::OpenTarget(const std::string& target, std::chrono::milliseconds timeout, CallerDetail detail)
    : detail_(detail) {
  if (const std::optional<pid_t> pid = pid_in(target)) {
    live_ = std::make_unique<LiveSession>(*pid, timeout);
  } else {
    dump_ = DumpFile::open(target);
    dump_name_ = target;
  }
}

Inspect& OpenTarget::inspect() { return live_ ? static_cast<Inspect&>(*live_) : *dump_; }

ReportMaker& OpenTarget::maker() {
  if (!maker_) maker_ = std::make_unique<ReportMaker>(inspect(), detail_);
  return *maker_;
}

void OpenTarget::read_for_report(Disassembler& disassembler) { maker().explain_faults(disassembler); }

DumpPieces OpenTarget::small_snapshot() {
  return write_dump(inspect(), select_for_snapshot(inspect(), maker().census(), maker().code()));
}

DumpPieces OpenTarget::full_snapshot(const std::filesystem::path& scratch) {
  if (!live_) return copy_dump(*dump_);
  // Only the driver knows the program's allocations.
  SnapshotFile drivers_own(scratch);
  live_->write_full_dump(drivers_own.unfinished_path());
  const std::unique_ptr<DumpFile> dump = DumpFile::open(drivers_own.unfinished_path());
  dump->set_process(live_->process());
  return copy_dump(*dump);
}

std::vector<std::string> OpenTarget::let_go() {
  std::vector<std::string> notes;
  if (!live_) return notes;
  const pid_t pid = live_->pid();
  // Asked first: a program that faulted during the attach is ended as soon as we leave.
  const auto reply = ask_agent(pid, protocol::Operation::kStatus);
  const protocol::Status status = reply ? reply->status : protocol::Status{};
  paused_seconds_ = live_->leave();
  if (status.is_held != 0) {
    paused_seconds_.reset();
    if (status.hold_seconds_left == 0)
      return {
          std::format("Process {} will be ended with SIGABRT: once a debugger has seen a fault, the driver cannot hand "
                      "it to the program.",
                      pid)};
    const std::string limit =
        status.hold_seconds_left > 0 ? std::format(" for {} more seconds", status.hold_seconds_left) : "";
    return {
        std::format("Process {0} is held{1}. 'warpsight report {0}' and 'warpsight snapshot {0} -o FILE' read it; "
                    "'warpsight release {0}' lets it go.",
                    pid, limit)};
  }
  if (!paused_seconds_)
    notes.push_back(std::format(
        "The engine has not confirmed its detach; 'warpsight ps' shows whether process {} is still attached.", pid));
  if (live_->status_before().on_fault == protocol::OnFault::kReport) {
    notes.push_back(
        std::format("From now on the driver writes no dump for process {}, so a GPU fault gives it only the usual CUDA "
                    "error. --on-fault hold survives attaches.",
                    pid));
  }
  return notes;
}

Report OpenTarget::report() {
  Report report = maker().finish();
  report.dump = dump_name_;
  report.paused_seconds = paused_seconds_;
  return report;
}

}  // namespace warpsight
