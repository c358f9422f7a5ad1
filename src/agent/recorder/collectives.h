#pragma once

#include "agent/protocol/ranks.h"
#include "agent/recorder/record_file.h"
#include "agent/support/memory.h"

// The ledger: the latest calls on each of NCCL's communicators. A `handle` is an ncclComm_t.
namespace warpsight::agent {

// Before NCCL waits for the other ranks.
void note_joining(protocol::NcclPlace place);
// In the largest communicator that the process has joined. The size is 0 if there is none, or it has several ranks.
protocol::NcclPlace nccl_place();

// NCCL may fill in `*result` later, from a thread of its own. A size of 0 is asked for at the first call.
void record_communicator(Address result, protocol::NcclPlace place);
// The id that the ranks of this colour share; 0 if the parent is unknown. Every rank of the parent counts every split.
std::uint64_t id_of_split(Address parent, int colour);
// Its calls stay until their room is needed.
void record_end_of_communicator(Address handle);

using AskPlace = void (*)(Address handle, protocol::NcclPlace& place);
// Before the call, which can block while NCCL connects the ranks.
void record_collective(Address handle, protocol::Collective call, Address stream, AskPlace ask_place);
// After a call that may have launched its kernel.
void note_nccl_returned();
void record_group_start();
void record_group_end();

// Before the graph is launched.
void record_replay(std::uint32_t graph, Address stream);

// With other ranks, and not yet destroyed.
bool has_communicator();

void write_collectives(RecordFile& file);

}  // namespace warpsight::agent
