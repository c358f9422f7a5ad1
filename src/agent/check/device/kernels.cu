// The checks' kernels. The build turns this into PTX, which the agent holds as text and the driver compiles.
#include "agent/check/device/jobs.h"

using namespace warpsight::device;

namespace {

using Word = unsigned long long;  // As the atomics have it.
constexpr unsigned kAllLanes = ~0U;
constexpr unsigned kLanes = 32;

// Where the warps of one ticket join their tallies. It is all zeros between tickets.
struct Meeting {
  Word counts[4];
  Word peaks[4];
  unsigned arrivals;
};
__device__ Meeting meetings[kOutcomes];

// Every thread of `blocks` blocks calls this. The last warp to arrive hands the sum to the host.
__device__ __forceinline__ void hand_in(Tally tally, Outcome* outcomes, std::uint64_t ticket, unsigned blocks) {
  Meeting& meeting = meetings[ticket % kOutcomes];
  const bool is_leader = threadIdx.x % kLanes == 0;
  for (int at = 0; at < 4; at++) {
    if (__any_sync(kAllLanes, (tally.counts[at] | tally.peaks[at]) != 0) == 0) continue;
    for (unsigned distance = kLanes / 2; distance > 0; distance /= 2) {
      tally.counts[at] += __shfl_down_sync(kAllLanes, Word{tally.counts[at]}, distance);
      raise(tally.peaks[at], __shfl_down_sync(kAllLanes, Word{tally.peaks[at]}, distance));
    }
    if (is_leader && tally.counts[at] != 0) atomicAdd(&meeting.counts[at], tally.counts[at]);
    if (is_leader && tally.peaks[at] > __ldcg(&meeting.peaks[at])) atomicMax(&meeting.peaks[at], tally.peaks[at]);
  }
  if (!is_leader) return;
  __threadfence();
  const unsigned last = (blocks * (kThreadsInBlock / kLanes)) - 1;
  if (atomicInc(&meeting.arrivals, last) != last) return;
  __threadfence();
  Outcome& outcome = outcomes[ticket % kOutcomes];
  for (int at = 0; at < 4; at++) {
    tally.counts[at] = atomicExch(&meeting.counts[at], 0);
    tally.peaks[at] = atomicExch(&meeting.peaks[at], 0);
  }
  outcome.tally = tally;
  __threadfence_system();
  *static_cast<volatile std::uint64_t*>(&outcome.ticket) = ticket;
}

__device__ __forceinline__ std::uint64_t thread_in_row() { return (blockIdx.x * kThreadsInBlock) + threadIdx.x; }

}  // namespace

extern "C" __global__ void __launch_bounds__(kThreadsInBlock) warpsight_paint(const __grid_constant__ PaintJob job) {
  const Tally tally = paint_share(job, thread_in_row(), gridDim.x * kThreadsInBlock);
  if (job.ticket != 0) hand_in(tally, job.outcomes, job.ticket, gridDim.x);
}

extern "C" __global__ void __launch_bounds__(kThreadsInBlock) warpsight_scan(const __grid_constant__ ScanJob job) {
  const ScannedMemory memory = job.memory[blockIdx.y];
  if (blockIdx.x < memory.blocks)
    hand_in(scan_share(memory, thread_in_row()), job.outcomes, memory.ticket, memory.blocks);
}
