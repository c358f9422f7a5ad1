// Stands in for libnccl. Ranks do not talk: each call launches one kernel, and the test says which of them hangs.
#include "nccl.h"

#include <utility>

#define EXPORT extern "C" [[gnu::visibility("default")]]

extern "C" {
int cuLaunchKernel(void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Stream, void**, void**);
void* standin_kernel(const char*, int, const std::size_t*);
}

namespace {

constexpr int kInvalidArgument = 4;
constexpr int kInProgress = 7;

bool hangs_next;
int group_depth;
Stream group_stream;
Communicator** unfinished_split;
Communicator split;

int launch(const Communicator* communicator, Stream stream) {
  if (communicator->rank >= communicator->size) return kInvalidArgument;
  group_stream = stream;
  if (group_depth > 0) return 0;
  static void* const kernel = standin_kernel("_Z18ncclDevKernel_Ringv", 0, nullptr);
  return cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, std::exchange(hangs_next, false) ? 1 : 0, stream, nullptr, nullptr);
}

}  // namespace

EXPORT void standin_nccl_hang() { hangs_next = true; }

EXPORT int ncclCommInitRank(Communicator** made, int size, UniqueId id, int rank) {
  *made = new Communicator{rank, size};
  return id.bytes.back() == '!' ? 0 : kInvalidArgument;  // Shows that all of the id has come.
}

// Into pairs of neighbours. As in a communicator that does not block, the result comes later.
EXPORT int ncclCommSplit(const Communicator* parent, int, int, Communicator** made, void*) {
  split = {parent->rank % 2, 2};
  *(unfinished_split = made) = nullptr;
  return kInProgress;
}

EXPORT int ncclCommGetAsyncError(Communicator*, int* result) {
  *unfinished_split = new Communicator(split);
  return *result = 0;
}

EXPORT int ncclCommUserRank(const Communicator* communicator, int* rank) { return (*rank = communicator->rank) < 0; }
EXPORT int ncclCommCount(const Communicator* communicator, int* size) { return (*size = communicator->size) < 0; }

EXPORT int ncclCommDestroy(const Communicator* communicator) {
  delete communicator;
  return 0;
}

EXPORT int ncclAllReduce(void*, void*, std::size_t, int, int, Communicator* communicator, Stream stream) {
  return launch(communicator, stream);
}

EXPORT int ncclReduce(void*, void*, std::size_t, int, int, int, Communicator* communicator, Stream stream) {
  return launch(communicator, stream);
}

EXPORT int ncclAllGather(void*, void*, std::size_t, int, Communicator* communicator, Stream stream) {
  return launch(communicator, stream);
}

EXPORT int ncclSend(void*, std::size_t, int, int, Communicator* communicator, Stream stream) {
  return launch(communicator, stream);
}

EXPORT int ncclRecv(void*, std::size_t, int, int, Communicator* communicator, Stream stream) {
  return launch(communicator, stream);
}

EXPORT int ncclGroupStart() { return ++group_depth < 0; }

EXPORT int ncclGroupEnd() {
  const Communicator any{0, 1};
  return --group_depth > 0 ? 0 : launch(&any, group_stream);
}
