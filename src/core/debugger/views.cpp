#include "core/debugger/views.h"

#include <algorithm>
#include <ranges>

#include "core/analysis/groups.h"
#include "core/cubin/names.h"
#include "core/debugger/host_views.h"
#include "core/model/fault_kind.h"
#include "core/render/stack_text.h"

namespace warpsight {
namespace {

using Number = std::uint64_t;

std::string mask(LaneMask lanes) { return std::format("{:#010x}", lanes); }

template <typename T>
Cell cell_of(const std::optional<T>& value) {
  return value ? Cell(*value) : Cell();
}

// Thousands of warps share a few instructions.
class Places {
 public:
  explicit Places(Debuggee& debuggee) : debuggee_(debuggee) {}

  const std::string& of(const Thread& thread) {
    const auto [known, is_new] = known_.try_emplace(thread.pc());
    if (is_new)
      known->second = place_of(debuggee_.code().frames(thread.device->id, thread.grid(), thread.pc(), {}).front());
    return known->second;
  }

  Cell kernel_of(const Thread& thread) {
    const CodePlace entry = thread.grid() != nullptr ? debuggee_.locate(thread, thread.grid()->entry) : CodePlace();
    if (!entry) return {};
    const auto [known, is_new] = kernels_.try_emplace(entry.function);
    if (is_new) known->second = display_name(demangled_name(entry.function->symbol), false);
    return known->second;
  }

 private:
  Debuggee& debuggee_;
  std::map<CodeAddress, std::string> known_;
  std::map<const Function*, std::string> kernels_;
};

std::string state_of(const Warp& warp) {
  if (warp.exception != ExceptionCode::kNone) return std::string(name_of(kind_of(warp.exception)));
  return warp.trapped != 0 ? "trap" : "stopped";
}

const Warp* focused_warp(Debugger& debugger) {
  const std::optional<Thread> focus = debugger.focus();
  return focus ? focus->warp : nullptr;
}

Table devices(Debugger& debugger) {
  Table table{{"focus", "device", "name", "arch", "pci_bus", "sms", "warps_per_sm", "registers", "warps"}, {}};
  const Warp* focus = focused_warp(debugger);
  for (const Device& device : debugger.debuggee().target().devices()) {
    table.rows.push_back({focus != nullptr && focus->ref.device == device.id, Number{raw(device.id)}, device.name,
                          device.arch, std::format("{:02x}:{:02x}", device.shape.pci_bus, device.shape.pci_device),
                          Number{device.shape.sms}, Number{device.shape.warps_per_sm}, Number{device.shape.registers},
                          device.warps.size()});
  }
  return table;
}

Table contexts(Debugger& debugger) {
  Table table{{"focus", "context", "device", "preemptible", "watchdog", "modules", "grids"}, {}};
  Inspect& target = debugger.debuggee().target();
  const std::optional<Thread> focus = debugger.focus();
  const std::vector<Module> modules = debugger.debuggee().code().modules();
  for (const Context& context : target.contexts()) {
    const auto device = std::ranges::find(target.devices(), context.device, &Device::id);
    if (device == target.devices().end()) continue;
    table.rows.push_back({focus && focus->grid() != nullptr && focus->grid()->context == context.id,
                          hex(raw(context.id)), Number{raw(context.device)}, cell_of(device->can_be_preempted),
                          cell_of(device->has_watchdog),
                          static_cast<Number>(std::ranges::count(modules, context.id, &Module::context)),
                          static_cast<Number>(std::ranges::count(device->grids, context.id, &Grid::context))});
  }
  return table;
}

template <typename Visit>
void for_each_module(Debugger& debugger, Visit visit) {
  CodeMap& code = debugger.debuggee().code();
  for (const Module& module : code.modules()) {
    if (ModuleSymbols* symbols = module.is_drivers_own == 0 ? code.symbols_of(module) : nullptr)
      visit(module, *symbols);
  }
}

Table modules(Debugger& debugger) {
  Table table{{"module", "device", "context", "bytes", "functions", "debug_info"}, {}};
  for_each_module(debugger, [&table](const Module& module, const ModuleSymbols& symbols) {
    const Cubin& cubin = symbols.cubin();
    const std::string kept = symbols.has_debug_info()               ? "variables"
                             : cubin.section(".debug_line").empty() ? "none"
                                                                    : "lines";
    table.rows.push_back({cubin.fingerprint(), Number{raw(module.device)}, hex(raw(module.context)), module.size,
                          cubin.functions().size(), kept});
  });
  return table;
}

Table functions(Debugger& debugger) {
  Table table{{"module", "address", "bytes", "kernel", "function", "location"}, {}};
  for_each_module(debugger, [&table](const Module&, ModuleSymbols& symbols) {
    for (const Function& function : symbols.cubin().functions()) {
      const Frame frame = symbols.frames_at(function, function.start).back();
      table.rows.push_back({cell_of(frame.module), hex(raw(function.start)), function.size, function.is_kernel,
                            cell_of(frame.full_name), frame.line ? place_text(frame, false) : Cell()});
    }
  });
  return table;
}

// One row for each run of warps that `are_together`.
template <typename Together, typename MakeRow>
void add_runs(Debugger& debugger, Table& table, Together are_together, MakeRow make_row) {
  const std::vector<Thread> warps = debugger.debuggee().warps();
  const Warp* focus = focused_warp(debugger);
  for (auto first = warps.begin(); first != warps.end();) {
    const auto end = std::find_if_not(first, warps.end(), [&](const Thread& one) {
      return one.device == first->device && are_together(*one.warp, *first->warp);
    });
    std::vector<Cell> row = make_row(*first, std::span(first, end));
    row.insert(row.begin(), {std::ranges::count(first, end, focus, &Thread::warp) > 0, Number{raw(first->device->id)},
                             raw(first->warp->grid)});
    table.rows.push_back(std::move(row));
    first = end;
  }
}

Table grids(Debugger& debugger) {
  Table table{{"focus", "device", "grid", "kernel", "grid_dim", "block_dim", "host_thread", "warps"}, {}};
  Places places(debugger.debuggee());
  add_runs(
      debugger, table, [](const Warp& a, const Warp& b) { return a.grid == b.grid; },
      [&](const Thread& first, auto all) {
        const Grid* grid = first.grid();
        if (grid == nullptr) return std::vector<Cell>{{}, {}, {}, {}, all.size()};
        return std::vector<Cell>{places.kernel_of(first), grid->grid_dim, grid->block_dim,
                                 grid->host_thread != 0 ? Number{grid->host_thread} : Cell(), all.size()};
      });
  return table;
}

Table blocks(Debugger& debugger) {
  Table table{{"focus", "device", "grid", "kernel", "block", "sm", "warps", "faulted"}, {}};
  Places places(debugger.debuggee());
  add_runs(
      debugger, table, [](const Warp& a, const Warp& b) { return a.grid == b.grid && a.block_idx == b.block_idx; },
      [&](const Thread& first, auto all) {
        return std::vector<Cell>{places.kernel_of(first), first.warp->block_idx, Number{first.warp->ref.sm}, all.size(),
                                 std::ranges::any_of(all, [](const Thread& one) { return one.warp->has_fault(); })};
      });
  return table;
}

Table warps(Debugger& debugger) {
  Table table{
      {"focus", "device", "grid", "block", "thread", "sm", "warp", "valid", "active", "state", "pc", "location"}, {}};
  Places places(debugger.debuggee());
  const std::set<CodeSite> sites = debugger.breakpoints().enabled_sites();
  add_runs(
      debugger, table, [](const Warp& a, const Warp& b) { return &a == &b; },
      [&](const Thread& first, auto) {
        const Warp& warp = *first.warp;
        const bool is_at_breakpoint = !warp.has_fault() && sites.contains({first.device->id, first.pc()});
        return std::vector<Cell>{warp.block_idx,
                                 warp.first_thread,
                                 Number{warp.ref.sm},
                                 Number{warp.ref.slot},
                                 mask(warp.valid),
                                 mask(warp.active),
                                 is_at_breakpoint ? "breakpoint" : state_of(warp),
                                 hex(raw(first.pc())),
                                 places.of(first)};
      });
  return table;
}

Table lanes(Debugger& debugger) {
  Table table{{"focus", "lane", "thread", "state", "fault", "pc", "location"}, {}};
  Places places(debugger.debuggee());
  const Thread focus = debugger.require_focus();
  for (const std::uint32_t lane : SetBits(focus.warp->valid)) {
    const Thread thread = focus.in_lane(lane);
    table.rows.push_back({lane == focus.lane, Number{lane}, thread.id().thread,
                          std::string(thread.is_active() ? "active" : "diverged"),
                          (focus.warp->faulting & lane_bit(lane)) != 0 ? state_of(*focus.warp) : Cell(),
                          hex(raw(thread.pc())), places.of(thread)});
  }
  return table;
}

Table threads(Debugger& debugger) {
  Table table{{"device", "grid", "kernel", "threads", "warps", "block", "thread", "waiting_at", "location"}, {}};
  Debuggee& debuggee = debugger.debuggee();
  for (const Kernel& kernel :
       group_threads(Census(debuggee.target(), debuggee.code(), CallerDetail::kSampledIfMany), debuggee.code())) {
    for (const Group& group : kernel.groups) {
      table.rows.push_back(
          {Number{kernel.device}, kernel.grid_id, cell_of(kernel.name), group.threads, group.warps, group.block_idx,
           group.thread_idx,
           cell_of(group.waiting_at ? std::optional<std::string>(name_of(*group.waiting_at)) : std::nullopt),
           place_of(*own_frame(group.frames))});
    }
  }
  return table;
}

constexpr std::array kViews{
    View{"devices", "The GPUs in use", devices},
    View{"contexts", "The contexts, and whether their GPU can be held", contexts},
    View{"modules", "The loaded device code, and how much debug information it has", modules},
    View{"functions", "The loaded kernels and device functions", functions},
    View{"grids", "The launches that are on the GPU", grids},
    View{"blocks", "The resident blocks", blocks},
    View{"warps", "The resident warps", warps},
    View{"lanes", "The threads of the focused warp", lanes},
    View{"threads", "All threads, grouped by stack, with the first of each group", threads},
    View{"streams", "The streams that have been given work", host_views::streams},
    View{"allocations", "The live blocks of memory, and those freed last", host_views::allocations},
    View{"graphs", "The kernels of each CUDA graph, and where they were captured", host_views::graphs},
    View{"launches", "The latest launches, the newest first", host_views::launches},
};

}  // namespace

std::span<const View> views() { return kViews; }

std::string place_of(const Frame& frame) {
  if (!frame.symbol) return "code in no known module";
  return (frame.full_name ? display_name(frame.full_name, false) : "an unnamed function") + (frame.line ? " at " : "") +
         place_text(frame, false);
}

Table watch_warp(Debugger& debugger, const std::vector<expr::Expression>& expressions, char letter) {
  Table table{{"focus", "lane", "thread", "diverged"}, {}};
  std::ranges::transform(expressions, std::back_inserter(table.columns), &expr::Expression::text);
  const Thread focus = debugger.require_focus();
  const StackFrame selected = debugger.stack()[debugger.selected_frame()];
  for (const std::uint32_t lane : SetBits(focus.warp->valid)) {
    const Thread thread = focus.in_lane(lane);
    std::vector<Cell>& row = table.rows.emplace_back(
        std::vector<Cell>{lane == focus.lane, Number{lane}, thread.id().thread, thread.pc() != focus.pc()});
    // A lane that is elsewhere has its own frame of the same function, or none.
    const std::vector<StackFrame> frames = debugger.debuggee().stack(thread);
    const auto own =
        thread.pc() == focus.pc() && frames.size() == debugger.debuggee().stack(focus).size()
            ? std::ranges::find_if(frames,
                                   [&](const StackFrame& one) {
                                     return one.physical == selected.physical && one.inlined == selected.inlined;
                                   })
            : std::ranges::find(frames, selected.source.full_name,
                                [](const StackFrame& one) { return one.source.full_name; });
    const StackFrame& frame = own != frames.end() ? *own : frames.front();
    FrameScope scope(debugger.debuggee(), debugger.kept(), thread, frame.physical, frame.inlined);
    for (const expr::Expression& expression : expressions) row.emplace_back(text_or_problem(expression, scope, letter));
  }
  return table;
}

Table registers_of_focus(Debugger& debugger) {
  using enum Register::File;
  const Thread thread = debugger.require_focus();
  const std::optional<WarpRegisters> all = debugger.debuggee().target().registers(thread.warp->ref);
  if (!all)
    throw debugger.debuggee().is_live() ? expr::Unavailable::unreadable("the driver gave no registers")
                                        : expr::Unavailable::not_in_dump();
  Table table{{"register", "hex", "decimal"}, {{std::string("pc"), hex(raw(thread.pc())), {}}}};
  const LaneRegisters& own = all->lanes[thread.lane];
  for (const auto& [file, values] : {std::pair(kGeneral, &own.general),
                                     {kPredicate, &own.predicates},
                                     {kUniform, &all->uniform.general},
                                     {kUniformPredicate, &all->uniform.predicates}}) {
    for (std::uint32_t number = 0; const std::uint32_t value : *values)
      table.rows.push_back(
          {Register{file, number++}.name(), hex(value), std::to_string(static_cast<std::int32_t>(value))});
  }
  return table;
}

}  // namespace warpsight
