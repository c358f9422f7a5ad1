#include "core/debugger/host_views.h"

#include <ranges>

#include "base/failure.h"
#include "core/analysis/memory_notes.h"
#include "core/analysis/origins.h"
#include "core/cubin/names.h"
#include "core/model/host_frames.h"
#include "core/render/stack_text.h"

namespace warpsight::host_views {
namespace {

using Number = std::uint64_t;

std::shared_ptr<const HostState> recorded(Debugger& debugger) {
  std::shared_ptr<const HostState> host = debugger.debuggee().target().host();
  if (!host) fail("this dump has no record of the host; snapshots of a program under 'warpsight run' do");
  if (host->recording == Recording::kOff) fail("the recorder is off; start the program without '--record off'");
  if (host->recording == Recording::kUnderTool) fail("the recorder steps aside under NVIDIA's own tools");
  if (host->recording != Recording::kOn)
    fail("the agent was loaded too late to record; start the program with 'warpsight run'");
  return host;
}

Cell kernel_cell(const HostState& host, const HostState::KernelCall& call) {
  const std::string_view name = host.kernel_name(call.name);
  return name.empty() ? Cell() : display_name(demangled_name(name), false);
}

}  // namespace

Table streams(Debugger& debugger) {
  const auto host = recorded(debugger);
  Table table{{"stream", "device", "thread", "launches", "maybe_unfinished", "last_launched_from"}, {}};
  for (const HostState::Stream& stream : host->streams) {
    Number unfinished = 0;
    const HostState::Launch* last = nullptr;
    for (const HostState::Launch& launch : host->launches) {
      if (launch.stream != stream.number) continue;
      unfinished += launch.serial > stream.finished_serial ? 1 : 0;
      last = &launch;
    }
    table.rows.push_back({stream_name(stream), stream.device >= 0 ? Cell(static_cast<Number>(stream.device)) : Cell(),
                          stream.thread != 0 ? Cell(static_cast<Number>(stream.thread)) : Cell(), stream.launches,
                          unfinished, last != nullptr ? Cell(host_place(launch_stack(*host, last->call))) : Cell()});
  }
  return table;
}

Table allocations(Debugger& debugger) {
  const auto host = recorded(debugger);
  Table table{{"address", "size", "kind", "pool", "state", "allocated_at", "freed_at"}, {}};
  for (const HostState::Allocation& block : host->allocations) {
    const HostStack stack = host->stack(block.stack);
    const std::optional<std::string> pool = pool_of(block, stack);
    table.rows.push_back({hex(block.address), block.size, std::string(name_of(block.kind)), pool ? Cell(*pool) : Cell(),
                          std::string(block.freeing_stack ? "freed" : "live"), host_place(stack),
                          block.freeing_stack ? Cell(host_place(host->stack(*block.freeing_stack))) : Cell()});
  }
  return table;
}

// A row for each kernel of each graph.
Table graphs(Debugger& debugger) {
  const auto host = recorded(debugger);
  Table table{{"graph", "executable", "launches", "kernel", "grid_dim", "block_dim", "captured_at"}, {}};
  for (const HostState::Graph& graph : host->graphs) {
    const Cell executable = graph.handle != 0 ? Cell(hex(graph.handle)) : Cell();
    if (graph.kernels.empty()) table.rows.push_back({Number{graph.number}, executable, graph.launches, {}, {}, {}, {}});
    for (const HostState::KernelCall& call : graph.kernels) {
      table.rows.push_back({Number{graph.number}, executable, graph.launches, kernel_cell(*host, call), call.grid_dim,
                            call.block_dim, host_place(launch_stack(*host, call))});
    }
  }
  return table;
}

Table launches(Debugger& debugger) {
  const auto host = recorded(debugger);
  Table table{
      {"serial", "ms_ago", "finished", "kernel", "graph", "grid_dim", "block_dim", "stream", "thread", "launched_from"},
      {}};
  for (const HostState::Launch& launch : std::views::reverse(host->launches)) {
    const HostState::Stream* stream = host->stream(launch.stream);
    const auto shape = [&launch](Dim3 size) { return launch.graph ? Cell() : Cell(size); };
    table.rows.push_back({launch.serial, launch.age_milliseconds,
                          host->is_known_finished(launch) ? Cell(std::string("yes")) : Cell(),
                          kernel_cell(*host, launch.call), launch.graph ? Cell(Number{*launch.graph}) : Cell(),
                          shape(launch.call.grid_dim), shape(launch.call.block_dim),
                          stream != nullptr ? Cell(stream_name(*stream)) : Cell(),
                          static_cast<Number>(launch.call.thread), host_place(launch_stack(*host, launch.call))});
  }
  return table;
}

}  // namespace warpsight::host_views
