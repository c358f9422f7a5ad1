#pragma once

#include "agent/memory.h"
#include "agent/record_file.h"

// Which kernels each CUDA graph holds, and where they were put in. A graph's number outlives its handles.
namespace warpsight::agent {

void find_graph_functions();

// Until the program's first capture, no stream needs to be asked.
void note_capture();

// The graph into which the stream is being captured, or 0.
Address capturing_graph(Address stream);

void record_graph_node(Address graph, const protocol::KernelCall& call);
void record_graph_clone(Address clone, Address original);
void record_executable(Address executable, Address graph, protocol::RecordId stack);
void forget_graph(Address graph);
void forget_executable(Address executable);

// Returns the graph's number, or 0 if it is unknown.
std::uint32_t count_graph_launch(Address executable);

void write_graphs(RecordFile& file);

}  // namespace warpsight::agent
