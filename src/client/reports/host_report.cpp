#include "client/reports/host_report.h"

#include <poll.h>

#include "base/failure.h"
#include "client/target/engine_link.h"
#include "core/cubin/names.h"
#include "core/model/fault_kind.h"
#include "os/process/agent_link.h"
#include "os/process/diagnosis.h"
#include "os/process/job_place.h"
#include "os/symbolize/host_capture.h"

namespace warpsight {
namespace {

using protocol::GpuWork;

constexpr std::chrono::milliseconds kShortestWatch{170};
constexpr std::chrono::seconds kWatchTimeout{2};
// Odd, so that the samples do not keep step with a loop that has a round period.
constexpr std::chrono::microseconds kSampleInterval{7'300};

Report report_of(pid_t pid, std::vector<SharedBytes> samples, VerdictKind kind, const std::string& sentence) {
  HostCapture capture = capture_host(pid);
  capture.samples = std::move(samples);
  return report_without_gpu(facts_of(pid), decode_host(capture, HostPart::kThreads), kind, sentence);
}

Report report_dead_context(pid_t pid, const protocol::Status& status) {
  return report_of(pid, {}, VerdictKind::kContextFailed,
                   std::format("CUDA is dead in this process: {}.", why_cuda_is_dead(status)));
}

std::optional<Report> report_in_collective(pid_t pid, const HostState& host) {
  const HostState::Launch* launch = waiting_nccl_launch(host);
  if (launch == nullptr) return std::nullopt;
  const std::string kernel = demangled_name(host.kernel_name(launch->call.name));
  Report report = report_without_gpu(
      facts_of(pid), host, VerdictKind::kInCollective,
      std::format("Waiting for other ranks in {}: the GPU has no work but NCCL's, and was not stopped.", kernel));
  if (report.verdict) report.verdict->kernel = kernel;
  return report;
}

// The agent may be watching for another report, which is soon over.
GpuWork watch_work(pid_t pid, std::vector<SharedBytes>& samples) {
  for (const Deadline end = Clock::now() + kWatchTimeout; Clock::now() < end;) {
    std::optional<AgentLink> link = AgentLink::connect(pid);
    if (!link) fail("process {} has ended", pid);
    link->send(protocol::Operation::kWatchWork, kShortestWatch.count());
    // Sampling stops early once the GPU is clearly stuck.
    for (Deadline next = Clock::now() + kSampleInterval / 2; !wait_until_ready(link->descriptor(), POLLIN, next);) {
      next = Clock::now() + kSampleInterval;
      if (next > end) return GpuWork::kUnknown;
      samples.push_back(capture_host(pid, HostPart::kThreads).records);
    }
    const std::optional<protocol::AgentReply> reply = link->receive();
    if (!reply) fail("process {} has ended", pid);
    if (reply->refusal != protocol::Refusal::kBusy) return static_cast<GpuWork>(reply->value);
  }
  return GpuWork::kUnknown;
}

}  // namespace

std::optional<Report> look_before_attaching(pid_t pid, GpuChoice choice) {
  const auto [process, status] = require_agent(pid);
  if (status.lasting_error != 0) return report_dead_context(process.pid, status);
  // A GPU that is stopped already costs nothing to read.
  const bool is_stopped = status.is_held != 0 || status.attachment != protocol::Attachment::kDetached ||
                          status.is_waiting_for_debugger != 0 || status.is_held_for_hang != 0;
  if (choice == GpuChoice::kAlways || (choice == GpuChoice::kIfStuck && is_stopped)) return std::nullopt;
  std::vector<SharedBytes> samples;
  GpuWork work = GpuWork::kUnknown;
  try {
    work = watch_work(process.pid, samples);
  } catch (const Failure&) {
    if (choice == GpuChoice::kNever)
      throw;  // With any other choice an attach follows, which works or gives its own reason.
  }
  if (work == GpuWork::kProgressing)
    return report_of(process.pid, samples, VerdictKind::kProgressing,
                     "Not hung: the GPU is finishing the work that it is given.");
  if (work == GpuWork::kIdle)
    return report_of(process.pid, samples, VerdictKind::kGpuIdle, "The GPU is not hung: it has no work.");
  if (work == GpuWork::kStuck && job_clues_of(process.pid).nccl.size > 1) {
    if (auto report = report_in_collective(process.pid, decode_host(capture_host(process.pid), HostPart::kThreads)))
      return report;
  }
  if (choice == GpuChoice::kIfStuck) return std::nullopt;
  return report_of(process.pid, samples, VerdictKind::kNotRead,
                   std::format("The GPU was not read, as --gpu is never. {}",
                               work == GpuWork::kStuck ? "Some of its work was not seen to finish."
                                                       : "Whether its work is finishing is not known."));
}

std::optional<Report> report_on_host(pid_t pid, const std::string& why_unread) {
  const auto reply = ask_agent(pid, protocol::Operation::kStatus);
  if (!reply) return std::nullopt;
  const protocol::Status& status = reply->status;
  try {
    if (status.lasting_error != 0) return report_dead_context(pid, status);
    const bool has_stalled = status.attachment == protocol::Attachment::kAttaching || status.is_queue_full != 0;
    return report_of(pid, {}, VerdictKind::kUnreadable,
                     std::format("The GPU cannot be read: {}.", has_stalled ? why_attach_stalls(status) : why_unread));
  } catch (const Failure&) {
    return std::nullopt;
  }
}

Report report_fault_from_agent(const ProcessFacts& process, const protocol::Status& status,
                               const std::string& why_unread) {
  Fault fault;
  fault.reason = status.lasting_error != 0 ? "the driver gave the program " + cuda_error_text(status.lasting_error)
                                           : "the driver has stopped the GPU at a fault";
  if (!process.fault_pages.empty()) {
    fault.kind = FaultKind::kIllegalAddress;
    fault.reason = "a kernel or a copy used an address that it may not access";
    fault.page = Hex{process.fault_pages.front()};
  }
  if (status.gpu_count == 1) fault.device = status.gpus.front().ordinal;
  fault.notes.push_back(std::format("The {} and the thread are unknown, as the GPU could not be read: {}.",
                                    status.gpu_count == 1 ? "kernel" : "GPU, the kernel", why_unread));
  try {
    const HostState host = decode_host(capture_host(process.pid));
    return report_of_unread_fault(process, &host, fault);
  } catch (const Failure&) {
    return report_of_unread_fault(process, nullptr, fault);
  }
}

}  // namespace warpsight
