// Runs the checks' kernels on the host, one thread after another. Only their joining of tallies is not the GPU's code.
#include <algorithm>
#include <span>

#include "agent/check/device/jobs.h"
#include "shared_state.h"

extern "C" void* standin_kernel(const char* name, int count, const std::size_t* sizes);
extern "C" void standin_give_body(void* kernel, standin::KernelBody body);

namespace {

using namespace warpsight::device;

template <typename Share>
void run_threads(std::uint64_t threads, Outcome* outcomes, std::uint64_t ticket, Share share_of) {
  Tally sum{};
  for (std::uint64_t thread = 0; thread < threads; thread++) {
    const Tally own = share_of(thread);
    std::ranges::transform(sum.counts, own.counts, sum.counts.begin(), std::plus());
    std::ranges::transform(sum.peaks, own.peaks, sum.peaks.begin(), std::ranges::max);
  }
  if (ticket == 0) return;
  outcomes[ticket % kOutcomes].tally = sum;
  std::atomic_ref(outcomes[ticket % kOutcomes].ticket) = ticket;
}

void paint(void** arguments, unsigned columns, unsigned) {
  const auto& job = *static_cast<PaintJob*>(arguments[0]);
  const std::uint64_t threads = std::uint64_t{columns} * kThreadsInBlock;
  run_threads(threads, job.outcomes, job.ticket,
              [&](std::uint64_t thread) { return paint_share(job, thread, threads); });
}

void scan(void** arguments, unsigned columns, unsigned rows) {
  const auto& job = *static_cast<ScanJob*>(arguments[0]);
  for (const ScannedMemory& memory : std::span(job.memory).first(rows)) {
    run_threads(std::uint64_t{std::min(columns, memory.blocks)} * kThreadsInBlock, job.outcomes, memory.ticket,
                [&](std::uint64_t thread) { return scan_share(memory, thread); });
  }
}

}  // namespace

void* standin::checks_kernel(std::string_view name) {
  if (!name.starts_with("warpsight_") || !program_state().has("real-memory")) return nullptr;
  void* kernel = standin_kernel(std::string(name).c_str(), -1, nullptr);
  standin_give_body(kernel, name == "warpsight_paint" ? paint : scan);
  return kernel;
}
