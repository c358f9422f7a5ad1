#include "core/report/verdict_summary.h"

#include <algorithm>
#include <format>

#include "base/text.h"
#include "core/model/host_frames.h"
#include "core/report/frame_names.h"

namespace warpsight {
namespace {

constexpr std::uint64_t kLongIdle = 1000;

std::string place_of(const Party& party) {
  const Frame* own = own_frame(party.frames);
  return own != nullptr ? place_text(*own, false) : "an unknown place";
}

std::string mbarrier_text(const Mbarrier& state) {
  std::string text = std::format(", in phase {} with {} of {} pending", state.phase, state.pending_arrivals,
                                 counted(state.expected_arrivals, "arrival"));
  if (state.pending_bytes > 0) text += std::format(" and {} still to be copied", counted(state.pending_bytes, "byte"));
  if (state.pending_bytes < 0)
    text += std::format(" and {} more copied than expected", counted(-state.pending_bytes, "byte"));
  return text;
}

std::string party_clause(const Party& party) {
  return std::format("{} {} at {}", who_text(party), wait_text(party), place_of(party));
}

std::string clauses(const std::vector<Party>& parties, std::size_t most) {
  return join(std::span(parties).first(std::min(most, parties.size())), "; ", party_clause);
}

// The one in a CUDA call, else the last to launch, else the main thread.
const HostState::Thread* telling_thread(const HostState& host) {
  auto found = std::ranges::find_if(host.threads, [](const auto& one) { return !one.call.empty(); });
  if (found == host.threads.end() && !host.launches.empty()) {
    found = std::ranges::find(host.threads, host.launches.back().call.thread, &HostState::Thread::id);
    if (found != host.threads.end() && own_host_frame(host.stack(found->stack)) == nullptr) found = host.threads.end();
  }
  return found != host.threads.end() ? &*found : host.threads.empty() ? nullptr : &host.threads.front();
}

// Also points the verdict at that thread.
std::string host_sentence(Verdict& verdict, const HostState* host) {
  const HostState::Thread* thread = host != nullptr ? telling_thread(*host) : nullptr;
  if (thread == nullptr) return "";
  const HostStack stack = host->stack(thread->stack);
  if (const HostFrame* own = own_host_frame(stack)) {
    verdict.file = own->file;
    verdict.line = own->line;
  }
  const std::string doing = !thread->call.empty() ? "in " + thread->call : std::string(name_of(thread->state));
  return std::format(" Host thread {} is {} at {}.", thread->id, doing, host_place(stack));
}

std::string idle_summary(Verdict& verdict, const HostState* host) {
  const HostState::Thread* thread = host != nullptr ? telling_thread(*host) : nullptr;
  if (thread == nullptr || !thread->call.empty())
    return "No kernel is running: the GPU is idle, between kernels, copying or waiting." + host_sentence(verdict, host);
  std::string text = "No kernel is running";
  if (!host->launches.empty()) {
    const std::uint64_t idle = host->launches.back().age_milliseconds;
    text += std::format(", and none has been launched for {:.1f} s", static_cast<double>(idle) / 1000);
    if (verdict.looks == 2 && idle >= kLongIdle) verdict.kind = VerdictKind::kHostStuck;
  }
  return text + (verdict.kind == VerdictKind::kHostStuck ? ": the host is stuck, or busy with other work." : ".") +
         host_sentence(verdict, host);
}

std::string gpu_summary(const Verdict& verdict) {
  const std::string kernel = shortened(verdict.kernel.value_or("an unknown kernel"), false);
  const bool is_twice = verdict.looks == 2;
  const std::string cause = clauses(verdict.awaited.empty() ? verdict.waits : verdict.awaited, 1);
  if (verdict.kind == VerdictKind::kProgressing) {
    return verdict.kernel ? std::format("Not hung: {} made progress while it was watched.", kernel)
                          : "Not hung: the program launched kernels while it was watched.";
  }
  if (verdict.kind == VerdictKind::kDeadlock)
    return std::format("Deadlock in {}: {}.", kernel, clauses(verdict.waits, 2));
  if (verdict.kind == VerdictKind::kBarrierWait)
    return std::format("Possible deadlock in {} (seen at one moment only): {}.", kernel, clauses(verdict.waits, 2));
  if (verdict.kind == VerdictKind::kEndlessLoop) return std::format("Endless loop in {}: {}.", kernel, cause);
  if (verdict.kind == VerdictKind::kRunning) {
    const std::string opening = is_twice ? std::format("{} is slow or loops for ever", kernel) : "Running: " + kernel;
    return std::format("{}{}: {}.", opening, is_twice ? "" : " (seen at one moment only)", cause);
  }
  const auto is_in_loop = [](const Party& party) { return party.space.has_value(); };
  const auto loop = std::ranges::find_if(verdict.waits, is_in_loop);
  return std::format("{} {}: {}.", kernel,
                     is_twice ? "has not moved while it was watched" : "is waiting (seen at one moment only)",
                     loop != verdict.waits.end() ? party_clause(*loop) : cause);
}

}  // namespace

std::string who_text(const Party& party) {
  const std::size_t warps = party.warp_indexes.size();
  const std::string part = party.threads < warps * kLanesPerWarp ? counted(party.threads, "thread") + " of " : "";
  return std::format("{}{} {} of block ({},{},{})", part, warps == 1 ? "warp" : "warps",
                     ranges_text(party.warp_indexes, ", "), party.block_idx.x, party.block_idx.y, party.block_idx.z);
}

std::string wait_text(const Party& party) {
  if (!party.waiting_at) return "running";
  const WaitKind kind = *party.waiting_at;
  if (kind == WaitKind::kBlockBarrier) return "waiting on the block's barrier";
  if (kind == WaitKind::kClusterBarrier) return "waiting on the cluster's barrier";
  if (kind == WaitKind::kWarpSync) return "waiting for the rest of the warp";
  if (kind == WaitKind::kEmptyLoop) return "in a loop that reads no memory and changes no register";
  if (kind == WaitKind::kNamedBarrier) {
    return std::format("waiting on {}{}", party.barrier ? std::format("barrier {}", *party.barrier) : "a named barrier",
                       party.barrier_threads ? std::format(" (for {} threads)", *party.barrier_threads) : "");
  }
  const std::string place =
      party.address ? std::format("{} {}", party.space.value_or(Space::kGeneric), *party.address) : "";
  if (kind == WaitKind::kMbarrier) {
    return std::format("waiting on {}{}", party.address ? "the mbarrier at " + place : "an mbarrier",
                       party.mbarrier ? mbarrier_text(*party.mbarrier) + "," : "");
  }
  return std::format("polling {}{}", party.address ? place : "memory",
                     party.value ? std::format(" (it holds {})", *party.value) : "");
}

void summarise_host(Verdict& verdict, const HostState& host, const std::vector<HostPlace>& profile) {
  if (verdict.kind == VerdictKind::kGpuIdle && !host.launches.empty() &&
      host.launches.back().age_milliseconds >= kLongIdle) {
    verdict.kind = VerdictKind::kHostStuck;
    verdict.summary +=
        std::format(" Nothing has been launched for {:.1f} s: the host is stuck, or busy with other work.",
                    static_cast<double>(host.launches.back().age_milliseconds) / 1000);
  }
  if (profile.empty() || profile.front().samples == profile.front().of_samples) {
    verdict.summary += host_sentence(verdict, &host);
    return;
  }
  const HostPlace& top = profile.front();
  if (const HostFrame* own = own_host_frame(top.frames)) {
    verdict.file = own->file;
    verdict.line = own->line;
  }
  verdict.summary += std::format(" Host thread {} was at {} in {} of {} samples{}.", top.thread, host_place(top.frames),
                                 top.samples, top.of_samples, top.call ? ", in " + *top.call : "");
}

void summarise(Verdict& verdict, const HostState* host) {
  verdict.summary = verdict.kind == VerdictKind::kGpuIdle ? idle_summary(verdict, host) : gpu_summary(verdict);
  const auto loop = std::ranges::find_if(verdict.waits, [](const Party& party) { return party.space.has_value(); });
  const bool is_wait = verdict.kind == VerdictKind::kPolling || verdict.kind == VerdictKind::kMbarrierWait;
  const std::vector<Party>& parties = verdict.awaited.empty() ? verdict.waits : verdict.awaited;
  if (parties.empty()) return;
  if (const Frame* own = own_frame((is_wait && loop != verdict.waits.end() ? *loop : parties.front()).frames)) {
    verdict.file = own->file;
    verdict.line = own->line;
  }
}

}  // namespace warpsight
