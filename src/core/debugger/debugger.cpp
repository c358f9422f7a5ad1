#include "core/debugger/debugger.h"

#include <algorithm>
#include <utility>

#include "agent/protocol/checks.h"
#include "core/analysis/faults.h"
#include "core/analysis/host_facts.h"
#include "core/model/fault_kind.h"
#include "core/render/fault_text.h"

namespace warpsight {
namespace {

using Reason = Stop::Reason;

// A step lets all warps run after so many moves of one, which take about 0.75 s.
constexpr int kMostFrozenMoves = 60;

// Scalars come back in R4 and R5.
std::optional<expr::Value> returned_value(const Type* type, FrameScope scope) {
  if (type == nullptr || type->size == 0 || type->size > 8 || type->is(Type::Kind::kRecord) ||
      (type->is(Type::Kind::kFloat) && type->size < 4))
    return std::nullopt;
  const auto piece = [](std::uint32_t number) { return expr::Piece::in_register({Register::File::kGeneral, number}); };
  return settled(expr::Value{type, {piece(4), piece(5)}}.part(*type, 0), scope);
}

}  // namespace

Stop Debugger::open(Inspect& target, Control* control) {
  close();
  program_ = std::make_unique<Program>(target, control);
  take_in_loads();
  return settle(examine_faults().value_or(Stop{Stop::Reason::kPause}));
}

void Debugger::close() {
  kept_ = {};  // Kept values point to types of the program's modules, which go with it.
  breakpoints_.forget_program();
  program_.reset();
}

Debugger::Program& Debugger::program() {
  if (!program_) fail("no program is running");
  return *program_;
}

Debuggee& Debugger::debuggee() { return program().debuggee; }

int Debugger::add_breakpoint(Breakpoint breakpoint) {
  if (is_open()) debuggee().control();
  const int number = breakpoints_.add(std::move(breakpoint));
  if (is_open()) breakpoints_.resolve(debuggee().code());
  return number;
}

Breakpoint Debugger::watchpoint(const expr::Expression& expression, const Thread& thread, const StackFrame& frame) {
  require_movable();
  return {.location = Location{Location::Kind::kWatch, expression.text},
          .watch = Watch::on(expression, debuggee(), kept_, thread, frame)};
}

void Debugger::take_in_loads() {
  debuggee().code().refresh();
  for (const int number : breakpoints_.resolve(debuggee().code())) listener_.on_sites_changed(number);
}

std::optional<Thread> Debugger::focus() {
  const std::optional<ThreadId>& id = program().focus;
  return id ? debuggee().find(*id) : std::nullopt;
}

Thread Debugger::require_focus() {
  const std::optional<Thread> thread = focus();
  if (!thread) fail("no thread is on the GPU now; 'break' and 'continue' catch one");
  return *thread;
}

void Debugger::set_focus(const Thread& thread, std::size_t hidden) {
  program().focus = thread.id();
  program().hidden = hidden;
  program().frame = 0;
}

std::vector<StackFrame> Debugger::stack() {
  std::vector<StackFrame> frames = debuggee().stack(require_focus());
  frames.erase(frames.begin(),
               frames.begin() + static_cast<std::ptrdiff_t>(std::min(program().hidden, frames.size() - 1)));
  return frames;
}

void Debugger::select_frame(std::size_t index) {
  if (const std::size_t count = stack().size(); index >= count)
    fail("there is no frame {}: the outermost is {}", index, count - 1);
  program().frame = index;
}

FrameScope Debugger::scope_of(const std::optional<Thread>& thread, std::size_t frame) {
  const std::optional<Thread> focused = focus();
  const std::size_t index = frame + (thread && focused && thread->pc() == focused->pc() ? program().hidden : 0);
  if (!thread || index == 0) return {debuggee(), kept_, thread, 0, 0};
  const std::vector<StackFrame> frames = debuggee().stack(*thread);
  if (index >= frames.size()) fail("the thread has no frame {}", frame);
  return {debuggee(), kept_, thread, frames[index].physical, frames[index].inlined};
}

const HostSide& Debugger::host_side(const std::optional<Thread>& thread) {
  const auto grid = thread ? std::optional(std::pair(thread->device->id, thread->warp->grid)) : std::nullopt;
  if (!grid || grid != program().host_sides_grid) program().host_side = std::make_unique<HostSide>(debuggee(), thread);
  program().host_sides_grid = grid;
  return *program().host_side;
}

std::optional<Stop> Debugger::examine_faults() {
  if (!debuggee().has_fault()) return std::nullopt;
  Disassembler disassembler;
  std::vector<Fault>& faults = program().faults = explain_faults(debuggee().target(), debuggee().code(), disassembler);
  add_host_facts(faults, debuggee().target(), debuggee().code());
  Stop stop{Stop::Reason::kFault};
  const Fault& first = faults.front();
  const bool may_resume =
      std::ranges::all_of(faults, [](const Fault& fault) { return fault.kind == FaultKind::kBreakpoint; });
  if (debuggee().is_live()) debuggee().control().describe_fault(fault_summary(first), may_resume);
  for (const Thread& leader : debuggee().warps()) {
    if (!leader.warp->has_fault() || leader.warp->block_idx != first.block_idx || !first.thread_idx) continue;
    const std::optional<Thread> culprit = debuggee().find({leader.device->id, leader.warp->grid, leader.warp->block_idx,
                                                           first.guessed_thread.value_or(*first.thread_idx)});
    set_focus(culprit.value_or(leader));
    const Frame rest = stack().front().source;
    debuggee().set_culprit(culprit.value_or(leader).id());
    if (!first.frames.empty() && (rest.symbol != first.frames.front().symbol || rest.line != first.frames.front().line))
      stop.notes.emplace_back(
          "The warp ran on after its fault. Its values are those of the place where it came to rest.");
    break;
  }
  return stop;
}

// A store may be deep inside atomicAdd or a library's container.
void Debugger::select_users_frame() {
  const std::vector<StackFrame> frames = stack();
  if (const auto own = std::ranges::find_if(frames, is_users_line, &StackFrame::source); own != frames.end())
    program().frame = own - frames.begin();
}

// Keeps the focus if its thread still lives.
Stop Debugger::settle(Stop stop) {
  program().frame = 0;
  if (focus()) {
    if (stop.reason == Reason::kWatchpoint) select_users_frame();
    return stop;
  }
  const std::vector<Thread> warps = debuggee().warps();
  const std::optional<ThreadId> old = std::exchange(program().focus, std::nullopt);
  const auto neighbour = std::ranges::find_if(warps, [&](const Thread& one) {
    return old && one.warp->grid == old->grid && one.warp->block_idx == old->block;
  });
  if (!warps.empty()) set_focus(neighbour != warps.end() ? *neighbour : warps.front());
  return stop;
}

void Debugger::require_movable() {
  debuggee().control();
  if (!std::ranges::all_of(faults(), [](const Fault& fault) { return fault.kind == FaultKind::kBreakpoint; }))
    fail(
        "the kernel cannot go on after its GPU fault; it can still be read, and detach gives the program its CUDA "
        "error");
}

Debugger::Arrival Debugger::arrival_of(const Thread& thread, const Arrivals& earlier) {
  const auto known = earlier.find(thread.warp->ref);
  const bool was_broken_here = known != earlier.end() && known->second.pc == thread.pc() && known->second.was_broken;
  return {thread.pc(), thread.warp->at_breakpoint != 0 || was_broken_here};
}

void Debugger::prepare_to_move() {
  require_movable();
  Control& control = debuggee().control();
  if (!faults().empty()) control.forgive_fault();
  program().faults.clear();
  // An agent that did not answer is asked again at the next stop. Asking for each command would make all of them wait.
  if (program().host_side && !program().host_side->is_known()) program().host_sides_grid.reset();
  if (const HostCatches wanted = breakpoints_.host_catches(); wanted != program().catches) {
    control.catch_on_host(wanted);
    program().catches = wanted;
  }
  take_in_loads();
  breakpoints_.accept_assignments();
  // As in gdb, a breakpoint where the thread already is does not stop it again.
  if (const std::optional<Thread> thread = focus(); thread && thread->is_active())
    program().counted[thread->warp->ref] = arrival_of(*thread, program().counted);
}

std::optional<Stop> Debugger::examine(const std::function<bool(const Warp&)>& has_arrived, const Store* store) {
  if (std::optional<Stop> fault = examine_faults()) return fault;
  std::optional<Stop> stop = examine_breakpoints(has_arrived);
  WatchNews news = breakpoints_.examine_watches(debuggee(), kept_, store);
  if (news.changes.empty() && news.notes.empty()) return stop;
  if (!stop) stop = Stop{Reason::kWatchpoint};
  for (const Change& change : news.changes) {
    stop->reason = Reason::kWatchpoint;
    stop->breakpoints.insert(change.breakpoint);
    stop->notes.push_back(std::format("{} was {}, and is {}.", change.expression, change.old_value, change.new_value));
    stop->notes.push_back(change.cause);
    if (const std::optional<Thread> writer = change.writer ? debuggee().find(*change.writer) : std::nullopt)
      set_focus(*writer);
  }
  std::ranges::move(news.notes, std::back_inserter(stop->notes));
  stop->changes = std::move(news.changes);
  return stop;
}

// A store that may reach a watched place is made alone, before anything else moves, so that a change can only be its
// work. True if a warp has moved.
bool Debugger::pass_watched_stores(const std::vector<Thread>& leaders, std::optional<Stop>& stop) {
  std::vector<Store> stores;
  for (const Thread& leader : leaders) {
    std::optional<Store> store = breakpoints_.store_ahead(leader);
    if (store && !program().mover.may_wait_at_barrier(leader)) stores.push_back(std::move(*store));
  }
  for (const Store& store : stores) {
    debuggee().control().set_breakpoints({});
    debuggee().control().step(store.leader, false);
    stop = examine([moved = store.leader.warp](const Warp& warp) { return warp.ref == moved; }, &store);
    if (stop || should_pause()) break;
  }
  return !stores.empty();
}

std::optional<Stop> Debugger::examine_breakpoints(const std::function<bool(const Warp&)>& has_arrived) {
  const std::set<CodeSite> sites = breakpoints_.enabled_sites();
  const Arrivals before = std::exchange(program().counted, {});
  std::vector<Thread> arrivals;
  for (const Thread& leader : sites.empty() ? std::vector<Thread>() : debuggee().warps()) {
    if (!sites.contains({leader.device->id, leader.pc()})) continue;
    const auto known = before.find(leader.warp->ref);
    const bool is_counted = known != before.end() && known->second.pc == leader.pc();
    if (!is_counted && !has_arrived(*leader.warp)) continue;
    if (!is_counted) arrivals.push_back(leader);
    program().counted[leader.warp->ref] = arrival_of(leader, before);
  }
  const std::optional<Hit> hit = breakpoints_.examine(debuggee(), kept_, arrivals, program().focus, listener_);
  if (!hit) return std::nullopt;
  set_focus(hit->thread, hit->inlined);
  Stop stop{Reason::kBreakpoint, hit->breakpoints, hit->warps};
  if (!hit->problem.empty()) stop.notes.push_back(hit->problem);
  return stop;
}

// Null if the GPUs have stopped for nothing that the user needs to hear of.
std::optional<Stop> Debugger::run_freely(const std::set<CodeSite>& also) {
  using enum TargetEvent::Kind;
  if (std::optional<Stop> stop; breakpoints_.has_watch() && pass_watched_stores(debuggee().warps(), stop)) return stop;
  // Other warps that rest on a breakpoint meet it again.
  std::erase_if(program().counted, [](const auto& one) { return one.second.was_broken; });
  program().mover.note_free_run();
  program().hidden = 0;
  TargetEvent event{kCodeLoaded, {}};
  for (; event.kind == kCodeLoaded || (event.kind == kNone && !should_pause()); event = debuggee().control().wait()) {
    if (event.kind == kNone) continue;
    take_in_loads();
    std::set<CodeSite> sites = breakpoints_.enabled_sites();
    sites.insert(also.begin(), also.end());
    debuggee().control().set_breakpoints(sites);
    debuggee().control().resume(breakpoints_.has_any_on_gpu());
  }
  if (event.kind == kNone) debuggee().control().pause();
  take_in_loads();
  const std::set<int> catchers =
      event.kind == kApiError ? breakpoints_.examine_api_error(event.text, listener_) : std::set<int>();
  std::optional<Stop> stop = examine([](const Warp& warp) { return warp.at_breakpoint != 0; });
  // A finding stops the program as a fault does, whether or not anything catches it.
  const bool is_finding = event.text.starts_with(protocol::kFindingPrefix);
  if (catchers.empty() && !is_finding) return stop;
  if (!stop) stop = Stop{is_finding ? Reason::kFinding : Reason::kApiError, catchers};
  stop->notes.insert(stop->notes.begin(), event.text + ".");
  return stop;
}

std::optional<Stop> Debugger::move_all(const Thread& thread, const Goal& goal) {
  std::set<CodeSite> also = goal.targets();
  const CallChain callers = debuggee().callers(thread);
  Route route(debuggee(), thread, &goal, also);
  std::set<CodeAddress> exits;
  if (callers.size() > goal.depth()) {
    exits.insert(callers[callers.size() - goal.depth() - 1]);
  } else if (route.is_readable()) {
    exits = route.exits(callers.empty() ? std::nullopt : std::optional(callers.front()));
  } else if (!callers.empty()) {
    exits.insert(callers.front());
  }
  if (exits.empty()) {
    bool is_stuck = false;
    return move_frozen(thread, *next_instruction(Position::of(debuggee(), thread), true), is_stuck);
  }
  for (const CodeAddress address : exits) also.insert({thread.device->id, address});
  return run_freely(also);
}

std::optional<Stop> Debugger::move_frozen(const Thread& thread, const Goal& goal, bool& is_stuck) {
  const std::vector<Thread> block = debuggee().warps_of_block(thread);
  if (std::optional<Stop> stop; pass_watched_stores(block, stop)) return stop;
  std::map<WarpRef, CodeAddress> before;
  for (const Thread& mate : block) before[mate.warp->ref] = mate.pc();
  std::set<CodeSite> stops = breakpoints_.enabled_sites();
  stops.merge(goal.targets());
  // No move passes one of them, so the driver needs none, and never has to step over one.
  debuggee().control().set_breakpoints({});
  is_stuck = !program().mover.advance(thread, goal, stops);
  return examine(
      [&before](const Warp& warp) { return before.contains(warp.ref) && before.at(warp.ref) != warp.active_pc(); });
}

Stop Debugger::pursue(const MakeGoal& make_goal, Moves moves) {
  prepare_to_move();
  const Thread first = require_focus();
  std::vector<Mover> movers;
  movers.push_back({first.id(), make_goal(first)});
  for (const Thread& mate : moves == Moves::kBlock ? debuggee().warps_of_block(first) : std::vector<Thread>()) {
    try {
      if (mate.warp != first.warp) movers.push_back({mate.id(), make_goal(mate)});
    } catch (const Failure&) {
      continue;  // It has no such step to make, and stays.
    }
  }
  program().hidden = 0;
  std::vector<std::string> notes;
  const auto finish = [&](Stop stop) {
    stop.notes.insert(stop.notes.end(), notes.begin(), notes.end());
    return settle(std::move(stop));
  };
  for (std::size_t count = 0, turn = 0; !std::ranges::all_of(movers, &Mover::is_done); count++) {
    if (should_pause()) return finish({Reason::kPause});
    while (movers[turn % movers.size()].is_done) turn++;
    const Mover& mover = movers[turn++ % movers.size()];
    const Thread thread = debuggee().find(mover.thread).value_or(first);
    bool is_stuck = false;
    if (std::optional<Stop> stop =
            moves == Moves::kAll ? move_all(thread, *mover.goal) : move_frozen(thread, *mover.goal, is_stuck))
      return finish(std::move(*stop));
    for (Mover& one : movers) {
      const std::optional<Thread> now = one.is_done ? std::nullopt : debuggee().find(one.thread);
      one.is_done = !now || one.goal->is_reached(Position::of(debuggee(), *now));
    }
    if (moves == Moves::kAuto && !movers.front().is_done && (is_stuck || count == kMostFrozenMoves)) {
      moves = Moves::kAll;
      notes.push_back(std::format("All warps ran during this step, because the thread {}.",
                                  is_stuck ? "waits for others" : "had far to go"));
    } else if (is_stuck) {
      return finish(
          {Reason::kPause, {}, 0, {"The thread waits for warps that are frozen; 'set step-moves all' lets them run."}});
    }
  }
  if (!focus())
    return finish(
        {Reason::kThreadExit, {}, 0, {std::format("The thread has exited: {}.", text_of(movers.front().thread))}});
  program().hidden = movers.front().goal->hidden();
  return finish({Reason::kStep});
}

Stop Debugger::resume() {
  if (focus() && (settings_.continue_moves == Moves::kWarp || settings_.continue_moves == Moves::kBlock))
    return pursue([](const Thread&) { return at_sites(0, {}); }, settings_.continue_moves);
  prepare_to_move();
  while (true) {
    if (std::optional<Stop> stop = run_freely({})) return settle(std::move(*stop));
    if (should_pause()) return settle({Reason::kPause});
  }
}

Stop Debugger::step(Step how) {
  debuggee().control();
  const std::vector<StackFrame> frames = stack();
  if (how == Step::kInto && program().hidden > 0 &&
      (settings_.steps_into_libraries || !debuggee().stack(require_focus())[program().hidden - 1].source.library)) {
    program().hidden--;
    return settle({Reason::kStep});
  }
  const StackFrame& frame = frames[how == Step::kOut ? selected_frame() : 0];
  const Type* result = how == Step::kOut && !frame.source.inlined ? scope().result_type() : nullptr;
  const CodeAddress pc = require_focus().pc();
  const MakeGoal make_goal = [&](const Thread& thread) {
    const Position here = Position::of(debuggee(), thread);
    if (how == Step::kInstruction || how == Step::kInstructionOver)
      return next_instruction(here, how == Step::kInstruction);
    if (how != Step::kOut) {
      const LineStep into = settings_.steps_into_libraries ? LineStep::kIntoLibraries : LineStep::kInto;
      return next_line(here, here.pc == pc ? frame.inlined : 0,
                       how == Step::kInto   ? into
                       : how == Step::kOver ? LineStep::kOver
                                            : LineStep::kOverLoops);
    }
    if (here.pc != pc) fail("the warp is in another frame");
    const CodeAddress at = frame.physical > 0 ? call_before(frame.pc) : frame.pc;
    return out_of_frame({at, here.depth - std::min(here.depth, frame.physical), debuggee().locate(thread, at)},
                        frame.inlined);
  };
  Stop stop = pursue(make_goal, settings_.step_moves);
  if (stop.reason == Reason::kStep) stop.returned = returned_value(result, scope());
  return stop;
}

Stop Debugger::run_to(const Location& location) {
  debuggee().control();
  const Thread thread = require_focus();
  const CodePlace place = debuggee().locate(thread, thread.pc());
  const std::vector<Site> sites = place ? find_sites(*place.module, thread.device->id, location) : std::vector<Site>();
  if (sites.empty())
    fail("this kernel's module has no code for {}; 'tbreak' and 'continue' reach other kernels", location.text());
  return pursue([&](const Thread& mover) { return at_sites(debuggee().callers(mover).size(), sites); },
                settings_.step_moves);
}

}  // namespace warpsight
