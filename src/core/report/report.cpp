#include "core/report/report.h"

#include <ranges>

#include "base/failure.h"
#include "base/text.h"
#include "core/analysis/check_findings.h"
#include "core/analysis/groups.h"
#include "core/analysis/host_facts.h"
#include "core/analysis/host_threads.h"
#include "core/analysis/memory_notes.h"
#include "core/analysis/origins.h"
#include "core/model/host_frames.h"
#include "core/report/verdict_summary.h"

namespace warpsight {
namespace {

constexpr std::size_t kMostGridsTraced = 64;

void note_last_launch(const HostState& host, Fault& fault) {
  if (host.launches.empty() || host.is_known_finished(host.launches.back())) return;
  const HostState::Launch& last = host.launches.back();
  fault.notes.push_back(std::format("The last launch was of {}, from {}. The fault may be an earlier one's.",
                                    last.graph ? "a graph" : kernel_of(host, last.call).value_or("a kernel"),
                                    host_place(launch_stack(host, last.call))));
}

void describe_process(Report& report, const ProcessFacts& facts) {
  report.process = {facts.pid, facts.host, facts.command};
  report.job = facts.job;
  report.faulted_at = facts.faulted_at;
}

void add_host_threads(Report& report, const HostState& host) {
  report.host_threads = fold_host_threads(host);
  report.recorder = host.recording;
  report.collectives = ledger_of(host);
  if (std::ranges::any_of(host.communicators, &RecordedCommunicator::has_lost_count))
    report.notes.emplace_back(
        "Some of NCCL's communicators are left out: the recorder had no room to count their calls.");
  if (host.unlisted_tensors > 0)
    report.notes.push_back(std::format("The recorder had no room for {}, which it cannot name.",
                                       counted(host.unlisted_tensors, "tensor")));
  if (host.has_unknown_python)
    report.notes.emplace_back("Python frames are missing: only CPython 3.10 to 3.14 can be read.");
}

void add_origins(Report& report, const HostState& host, const ReportMaker::MarksByGrid& marks) {
  const auto marks_of = [&](std::uint32_t device, std::optional<std::uint64_t> grid) {
    const auto found = grid ? marks.find({DeviceId{device}, GridId{*grid}}) : marks.end();
    return found != marks.end() ? &found->second : nullptr;
  };
  for (Kernel& kernel : report.kernels) {
    if (const LaunchMarks* own = marks_of(kernel.device, kernel.grid_id)) kernel.launch = find_origin(host, *own);
    for (Group& group : kernel.groups) add_compiled_sources(group.frames, host);
    if (report.verdict && report.verdict->grid_id == kernel.grid_id && report.verdict->device == kernel.device)
      add_memory_notes(host, *report.verdict, kernel.launch);
  }
  for (Fault& fault : report.faults) add_host_facts(fault, host, marks_of(fault.device, fault.grid_id));
}

}  // namespace

ReportMaker::ReportMaker(Inspect& target, CallerDetail detail)
    : target_(target), first_look_(target.devices()), code_(target), census_(target, code_, detail) {
  if (const ProcessFacts facts = target.process(); facts.pid != 0) describe_process(report_, facts);
  for (const Device& device : target.devices()) {
    report_.devices.push_back({raw(device.id), device.name, device.arch});
    for (const Grid& grid : std::views::take(device.grids, kMostGridsTraced)) {
      try {
        marks_[{device.id, grid.id}] = marks_of(target, code_, device, grid);
      } catch (const Failure&) {
        continue;  // A damaged module has its own note.
      }
    }
  }
  if (std::ranges::none_of(target.devices(), &Device::has_fault)) hang_.emplace(target, census_, code_);
}

void ReportMaker::explain_faults(Disassembler& disassembler, Quoting quoting) {
  report_.faults = warpsight::explain_faults(target_, code_, disassembler, quoting);
}

void ReportMaker::look_again(const std::function<bool()>& run_briefly, const std::function<bool()>& has_launched) {
  if (!hang_) return;
  hang_->look_again(run_briefly);
  has_launched_ = has_launched();
}

Report ReportMaker::finish(const HostState* host) {
  Report report = report_;
  WarpGroups warp_groups;
  report.kernels = group_threads(census_, code_, &warp_groups);
  for (std::size_t index = 0; index < report.devices.size(); index++)
    report.devices[index].warp_map = warp_map(first_look_[index], warp_groups);
  report.notes = code_.problems();
  if (hang_) {
    Verdict& verdict = report.verdict.emplace(hang_->verdict());
    if (verdict.kind == VerdictKind::kGpuIdle && has_launched_) verdict.kind = VerdictKind::kProgressing;
    summarise(verdict, host);
  }
  if (host == nullptr) return report;
  add_host_threads(report, *host);
  add_origins(report, *host, marks_);
  return report;
}

Report report_without_gpu(const ProcessFacts& process, const HostState& host, VerdictKind kind,
                          const std::string& sentence) {
  Report report;
  describe_process(report, process);
  report.host_profile = profile_host(host);
  Verdict& verdict = report.verdict.emplace();
  verdict.kind = kind;
  verdict.looks = 0;
  verdict.summary = sentence;
  summarise_host(verdict, host, report.host_profile);
  add_host_threads(report, host);
  return report;
}

Report report_of_finding(const ProcessFacts& process, const HostState& host) {
  if (!host.finding) fail("the agent has none in hand");
  Report report;
  describe_process(report, process);
  report.recorder = host.recording;
  report.faults.push_back(fault_of(host, *host.finding));
  return report;
}

Report report_of_unread_fault(const ProcessFacts& process, const HostState* host, Fault fault) {
  Report report;
  describe_process(report, process);
  if (host != nullptr) {
    add_memory_notes(*host, fault);
    note_last_launch(*host, fault);
    add_host_threads(report, *host);
  }
  report.faults.push_back(std::move(fault));
  return report;
}

}  // namespace warpsight
