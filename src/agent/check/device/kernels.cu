// The checks' kernels. The build turns this into PTX, which the agent holds as text and the driver compiles.
#include "agent/check/device/jobs.h"

using namespace warpsight::device;

namespace {

using Word = unsigned long long;  // As the atomics have it.
constexpr unsigned kAllLanes = ~0U;
constexpr unsigned kLanes = 32;

// Where the blocks of one ticket join their tallies. It is all zeros between tickets.
struct Meeting {
  Word counts[4];
  Word peaks[4];
  unsigned arrivals;
};
__device__ Meeting meetings[kOutcomes];

__device__ __forceinline__ void join(Meeting& meeting, int at, Word count, Word peak) {
  if (count != 0) atomicAdd(&meeting.counts[at], count);
  if (peak != 0) atomicMax(&meeting.peaks[at], peak);
}

// Every thread of `blocks` blocks calls this. The last block to arrive hands the sum to the host. Atomics on one
// address take turns, so a block first joins its own warps.
__device__ __forceinline__ void hand_in(Tally tally, Outcome* outcomes, std::uint64_t ticket, unsigned blocks) {
  __shared__ Meeting own;
  if (threadIdx.x == 0) own = {};
  __syncthreads();
  for (int at = 0; at < 4; at++) {
    if (__any_sync(kAllLanes, (tally.counts[at] | tally.peaks[at]) != 0) == 0) continue;
    for (unsigned distance = kLanes / 2; distance > 0; distance /= 2) {
      tally.counts[at] += __shfl_down_sync(kAllLanes, Word{tally.counts[at]}, distance);
      raise(tally.peaks[at], __shfl_down_sync(kAllLanes, Word{tally.peaks[at]}, distance));
    }
    if (threadIdx.x % kLanes == 0) join(own, at, tally.counts[at], tally.peaks[at]);
  }
  __syncthreads();
  if (threadIdx.x != 0) return;
  Meeting& all = meetings[ticket % kOutcomes];
  if (blocks > 1) {
    for (int at = 0; at < 4; at++) join(all, at, own.counts[at], own.peaks[at]);
    __threadfence();
    if (atomicInc(&all.arrivals, blocks - 1) != blocks - 1) return;
    __threadfence();
  }
  for (int at = 0; at < 4; at++) {
    tally.counts[at] = blocks > 1 ? atomicExch(&all.counts[at], 0) : own.counts[at];
    tally.peaks[at] = blocks > 1 ? atomicExch(&all.peaks[at], 0) : own.peaks[at];
  }
  Outcome& outcome = outcomes[ticket % kOutcomes];
  outcome.tally = tally;
  __threadfence_system();
  *static_cast<volatile std::uint64_t*>(&outcome.ticket) = ticket;
}

template <typename Memory, std::size_t Rows>
__device__ __forceinline__ void work_on(const Job<Memory, Rows>& job) {
  const Memory& memory = job.memory[Rows > 1 ? blockIdx.y : 0];
  if (blockIdx.x >= memory.blocks) return;
  const Tally tally = share_of(memory, (blockIdx.x * kThreadsInBlock) + threadIdx.x);
  if (memory.ticket != 0) hand_in(tally, job.outcomes, memory.ticket, memory.blocks);
}

}  // namespace

#define KERNEL extern "C" __global__ void __launch_bounds__(kThreadsInBlock)
KERNEL warpsight_paint(const __grid_constant__ PaintJob job) { work_on(job); }
KERNEL warpsight_paint_batch(const __grid_constant__ BatchPaintJob job) { work_on(job); }
KERNEL warpsight_scan(const __grid_constant__ ScanJob job) { work_on(job); }
