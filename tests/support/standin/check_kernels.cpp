// Runs the checks' kernels on the host, one thread after another. Only their joining of tallies is not the GPU's code.
#include <algorithm>
#include <span>

#include "agent/check/device/jobs.h"
#include "shared_state.h"

extern "C" void* standin_kernel(const char* name, int count, const std::size_t* sizes);
extern "C" void standin_give_body(void* kernel, standin::KernelBody body);

namespace {

using namespace warpsight::device;

std::atomic<int> launch_count = 0;

template <typename Job>
void run(void** arguments, unsigned columns, unsigned rows) {
  launch_count++;
  const auto& job = *static_cast<Job*>(arguments[0]);
  for (const auto& memory : std::span(job.memory).first(rows)) {
    Tally sum{};
    for (std::uint64_t thread = 0; thread < std::uint64_t{std::min(columns, memory.blocks)} * kThreadsInBlock;
         thread++) {
      const Tally own = share_of(memory, thread);
      std::ranges::transform(sum.counts, own.counts, sum.counts.begin(), std::plus());
      std::ranges::transform(sum.peaks, own.peaks, sum.peaks.begin(), std::ranges::max);
    }
    if (memory.ticket == 0) continue;
    job.outcomes[memory.ticket % kOutcomes].tally = sum;
    std::atomic_ref(job.outcomes[memory.ticket % kOutcomes].ticket) = memory.ticket;
  }
}

}  // namespace

extern "C" [[gnu::visibility("default")]] int standin_check_launches() { return launch_count; }

void* standin::checks_kernel(std::string_view name) {
  if (!name.starts_with("warpsight_") || !program_state().has("real-memory")) return nullptr;
  void* kernel = standin_kernel(std::string(name).c_str(), -1, nullptr);
  standin_give_body(kernel, name == "warpsight_scan"    ? run<ScanJob>
                            : name == "warpsight_paint" ? run<PaintJob>
                                                        : run<BatchPaintJob>);
  return kernel;
}
