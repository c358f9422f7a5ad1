#include "client/job/activity.h"

#include <algorithm>
#include <format>
#include <set>

#include "base/text.h"
#include "core/model/host_frames.h"
#include "core/render/fault_text.h"
#include "core/render/stack_text.h"
#include "core/render/text.h"

namespace warpsight::job {
namespace {

VerdictKind verdict_kind(const Report& report) { return report.verdict ? report.verdict->kind : VerdictKind::kUnknown; }

// The outermost call of the main thread into a library that talks to other ranks.
std::string host_collective(const Report& report) {
  std::string call;
  if (report.host_threads.empty()) return call;
  for (const HostFrame& frame : report.host_threads.front().frames) {
    const std::string name = frame.function.value_or("");
    if (name.starts_with("MPI_") || name.starts_with("PMPI_")) call = name.substr(name.find('M'));
    if (frame.file.value_or("").ends_with("torch/distributed/distributed_c10d.py")) call = "torch.distributed." + name;
  }
  return call;
}

std::string gpu_stack_key(const std::vector<Frame>& frames, bool with_lines) {
  std::string key;
  for (const Frame& frame : frames) {
    const bool is_in_spin_helper = frame.library && key.empty() && &frame != &frames.back();
    if (is_in_spin_helper) continue;
    key.append(frame.full_name.value_or("?")).append(":");
    key.append(with_lines ? std::to_string(frame.line.value_or(0)) : "").append(";");
  }
  return key;
}

// A thread that polls is stopped anywhere in its loop, but the verdict always shows it at the loop's load.
std::set<std::string> waiting_stacks(const Kernel& kernel, const Verdict& verdict) {
  std::set<std::string> stacks;
  if (verdict.device != kernel.device || verdict.grid_id != kernel.grid_id) return stacks;
  for (const std::vector<Party>* parties : {&verdict.waits, &verdict.awaited}) {
    for (const Party& party : *parties) {
      if (party.waiting_at) stacks.insert(gpu_stack_key(party.frames, true));
    }
  }
  // A block that still runs only passes through its barriers.
  if (verdict.waiting_blocks < verdict.resident_blocks) return stacks;
  for (const Group& group : kernel.groups) {
    if (group.waiting_at) stacks.insert(gpu_stack_key(group.frames, true));
  }
  return stacks;
}

std::set<std::string> compared_stacks(const Kernel& kernel, const Report& report) {
  // Where NCCL's threads poll depends on the rank's place in the ring.
  if (is_nccl(kernel) || verdict_kind(report) == VerdictKind::kProgressing) return {};
  if (report.verdict && report.verdict->waiting_blocks > 0) return waiting_stacks(kernel, *report.verdict);
  std::set<std::string> stacks;
  for (const Group& group : kernel.groups) stacks.insert(gpu_stack_key(group.frames, false));
  return stacks;
}

std::string kernel_key(const Kernel& kernel, const Report& report) {
  return std::format("{}({})", kernel.mangled.value_or("?"), join(compared_stacks(kernel, report), "|"));
}

// Native library frames are left out, since a thread that waits in a library spins through many of them.
std::string host_stack_key(const HostThreads& threads) {
  std::string key = threads.call.value_or("") + "@";
  for (const HostFrame& frame : threads.frames) {
    if (frame.library && frame.language != Language::kPython) continue;
    key.append(frame.function.value_or("?")).append(":");
    key.append(frame.line || frame.library ? std::to_string(frame.line.value_or(0)) : std::to_string(frame.offset));
    key.append(";");
  }
  return key;
}

}  // namespace

bool is_nccl(const Kernel& kernel) { return is_nccl_kernel(kernel.name.value_or("")); }

Activity activity_of(const Report& report) {
  using Kind = Activity::Kind;
  if (!report.faults.empty()) return {Kind::kFault, fault_summary(report.faults.front()), "", true};
  const VerdictKind verdict = verdict_kind(report);
  if (verdict == VerdictKind::kContextFailed)
    return {Kind::kFault, "its CUDA context has ended with an error", "", true};
  const bool are_all_nccl = std::ranges::all_of(report.kernels, is_nccl);
  std::set<std::string> names;
  for (const Kernel& kernel : report.kernels) {
    if (are_all_nccl || !is_nccl(kernel)) names.insert(shortened(kernel.name.value_or("an unknown kernel"), false));
  }
  Activity activity{Kind::kKernel, join(names, " and "), "", true};
  if (!report.host_threads.empty()) activity.host_place = host_place(report.host_threads.front().frames);
  if (verdict == VerdictKind::kProgressing) {
    activity.kind = Kind::kMoving;
    activity.is_still = false;
  } else if (verdict == VerdictKind::kUnreadable || verdict == VerdictKind::kNotRead) {
    activity.kind = Kind::kUnreadable;
  } else if (report.verdict && verdict == VerdictKind::kInCollective) {
    activity.kind = Kind::kWaiting;
    activity.what = shortened(report.verdict->kernel.value_or("NCCL"), false);
  } else if (report.kernels.empty()) {
    activity.what = host_collective(report);
    activity.kind = activity.what.empty() ? Kind::kIdle : Kind::kWaiting;
  } else if (are_all_nccl) {
    activity.kind = Kind::kWaiting;
  } else {
    activity.is_still = report.verdict && (verdict != VerdictKind::kRunning || report.verdict->looks == 2);
    activity.is_stuck = verdict == VerdictKind::kDeadlock || verdict == VerdictKind::kEndlessLoop;
  }
  return activity;
}

std::uint64_t signature_of(const Report& report) {
  const Activity activity = activity_of(report);
  std::set<std::string> parts;
  for (const Fault& fault : report.faults) {
    const std::uint64_t offset = fault.frames.empty() ? 0 : fault.frames.front().offset;
    parts.insert(
        std::format("{} {} {} {}", fault.kind, fault.mangled.value_or("?"), gpu_stack_key(fault.frames, true), offset));
  }
  // After a fault, the other threads are wherever the GPU stopped them.
  if (report.faults.empty()) {
    const VerdictKind verdict = verdict_kind(report);
    if (activity.kind == Activity::Kind::kKernel) parts.insert(std::format("{} {}", verdict, activity.is_still));
    for (const Kernel& kernel : report.kernels) {
      if (activity.kind != Activity::Kind::kWaiting) parts.insert(kernel_key(kernel, report));
    }
    for (const HostThreads& threads : report.host_threads) {
      const bool is_main = &threads == report.host_threads.data();
      if (is_main || threads.call || !std::ranges::all_of(threads.frames, &HostFrame::library))
        parts.insert((is_main ? "main " : "") + host_stack_key(threads));
    }
  }
  return std::hash<std::string>()(std::format("{}\n{}\n{}", name_of(activity.kind), activity.what, join(parts, "\n")));
}

}  // namespace warpsight::job
