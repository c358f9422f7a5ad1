#include "client/target/open_target.h"

#include "base/failure.h"
#include "base/numbers.h"
#include "client/target/snapshot_selection.h"
#include "core/analysis/tensor_values.h"
#include "os/process/agent_link.h"

namespace warpsight {
namespace {

constexpr std::chrono::milliseconds kTimeBetweenLooks{100};

std::uint64_t launch_count(pid_t pid) {
  const auto reply = ask_agent(pid, protocol::Operation::kStatus);
  return reply ? reply->status.launches : 0;
}

}  // namespace

std::optional<pid_t> pid_in(std::string_view target) {
  if (target.empty() || target.find_first_not_of("0123456789") != std::string_view::npos) return std::nullopt;
  const auto pid = parse_number<pid_t>(target);
  if (!pid) fail("there is no process {}: no pid is that large", target);
  return pid;
}

OpenTarget::OpenTarget(const std::string& target, std::chrono::milliseconds timeout, CallerDetail detail)
    : detail_(detail) {
  if (const std::optional<pid_t> pid = pid_in(target)) {
    live_ = std::make_unique<LiveSession>(*pid, timeout);
    start_reading_host(live_->pid());
  } else {
    dump_ = DumpFile::open(target);
    dump_name_ = target;
    host_ = std::async(std::launch::deferred, [dump = dump_.get()] { return dump->host(); });
  }
}

void OpenTarget::start_reading_host(pid_t pid) {
  capture_ = std::async(std::launch::async, capture_host, pid, HostPart::kAll);
  host_ = std::async(std::launch::async,
                     [capture = capture_] { return std::make_shared<const HostState>(decode_host(capture.get())); });
}

std::shared_ptr<const HostState> OpenTarget::host() {
  if (host_with_values_) return host_with_values_;
  try {
    return host_.get();
  } catch (const Failure& failure) {
    host_problem_ = std::format("There are no host stacks or launch sites: {}.", failure.what());
    return nullptr;
  }
}

void OpenTarget::read_values() {
  if (host_with_values_ || std::ranges::none_of(inspect().devices(), &Device::has_fault)) return;
  const std::shared_ptr<const HostState> recorded = host();
  if (!recorded) return;
  host_with_values_ = std::make_shared<HostState>(*recorded);
  small_tensors_ = read_tensor_values(inspect(), maker().code(), *host_with_values_);
}

Inspect& OpenTarget::inspect() { return live_ ? static_cast<Inspect&>(*live_) : *dump_; }

ReportMaker& OpenTarget::maker() {
  if (!maker_) maker_ = std::make_unique<ReportMaker>(inspect(), detail_);
  return *maker_;
}

void OpenTarget::read_for_report(Disassembler& disassembler, Quoting quoting) {
  maker().explain_faults(disassembler, quoting);
  read_values();
}

DumpPieces OpenTarget::small_snapshot() {
  DumpSelection selection = select_for_snapshot(inspect(), maker().census(), maker().code());
  read_values();
  selection.host = host();
  selection.global_memory = small_tensors_;
  return write_dump(inspect(), selection);
}

DumpPieces OpenTarget::full_snapshot(const std::filesystem::path& scratch) {
  if (!live_) return copy_dump(*dump_);
  // Only the driver knows the program's allocations.
  SnapshotFile drivers_own(scratch);
  live_->write_full_dump(drivers_own.unfinished_path());
  const std::unique_ptr<DumpFile> dump = DumpFile::open(drivers_own.unfinished_path());
  dump->set_process(live_->process());
  return copy_dump(*dump, host().get());
}

void OpenTarget::look_again() {
  if (!live_) return;
  capture_.wait();
  const pid_t pid = live_->pid();
  const std::uint64_t launches = launch_count(pid);
  const auto run_briefly = [this] {
    const std::optional<double> paused = live_->run_briefly(kTimeBetweenLooks);
    first_pause_seconds_ = paused.value_or(0);
    return paused.has_value();
  };
  ReportMaker& first_look = maker();
  try {
    first_look.look_again(run_briefly, [&] { return launch_count(pid) > launches; });
  } catch (const EngineLink::Late&) {
    is_second_look_late_ = true;
  }
}

std::vector<std::string> OpenTarget::let_go() {
  std::vector<std::string> notes;
  if (!live_) return notes;
  const pid_t pid = live_->pid();
  capture_.wait();
  // Asked first: a program that faulted during the attach has its error as soon as we leave.
  const auto reply = ask_agent(pid, protocol::Operation::kStatus);
  const protocol::Status status = reply ? reply->status : protocol::Status{};
  paused_seconds_ = live_->leave();
  if (status.is_held != 0) {
    paused_seconds_.reset();
    if (status.hold_seconds_left == 0) return notes;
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
  return notes;
}

Report OpenTarget::report() {
  Report report = maker().finish(host().get());
  if (host_problem_) report.notes.push_back(*host_problem_);
  if (is_second_look_late_) report.notes.emplace_back("The deadline came before the GPU could be read a second time.");
  report.dump = dump_name_;
  if (paused_seconds_) report.paused_seconds = first_pause_seconds_ + *paused_seconds_;
  return report;
}

}  // namespace warpsight
