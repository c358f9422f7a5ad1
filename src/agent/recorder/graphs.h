#pragma once

#include "agent/recorder/record_file.h"
#include "agent/support/memory.h"

// Which kernels each CUDA graph holds, and where they were put in. A graph's number outlives its handles.
namespace warpsight::agent {

void find_graph_functions();

// Before a capture begins, and when one has ended or failed to begin. Without any, no stream needs to be asked.
void note_capture_begun();
void note_capture_ended();

// A query of a stream would ruin a capture that the stream has joined. So this calls `query` only if there is none, and
// keeps any from beginning meanwhile. False if it did not.
bool while_not_capturing(void (*query)(void*), void* argument);

bool is_any_capture_open();

// The graph into which the stream is being captured, or 0.
Address capturing_graph(Address stream);

// 0 if there is no room for it.
std::uint32_t number_of_graph(Address graph);

void record_graph_node(Address graph, const protocol::KernelCall& call);
// The child's kernels count as the parent's.
void record_child_graph(Address graph, Address child);
void record_child_of_executable(Address executable, Address child);
// `executable` is 0 if the call named only the node.
void record_node_change(Address executable, const protocol::KernelCall& call);
void record_graph_clone(Address clone, Address original);
void record_executable(Address executable, Address graph, protocol::RecordId stack);
void forget_graph(Address graph);
void forget_executable(Address executable);

// Returns the graph's number, or 0 if it is unknown.
std::uint32_t count_graph_launch(Address executable);

void write_graphs(RecordFile& file);

}  // namespace warpsight::agent
