#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

// The part of NCCL's interface that the stand-in has.
struct UniqueId {
  std::array<char, 128> bytes;
};
struct Communicator {
  int rank;
  int size;
};
using Stream = std::uintptr_t;

extern "C" {
int ncclCommInitRank(Communicator** made, int size, UniqueId id, int rank);
int ncclAllReduce(void*, void*, std::size_t count, int type, int operation, Communicator* communicator, Stream stream);
// The next kernel does not end until SIGUSR1.
void standin_nccl_hang();
}
