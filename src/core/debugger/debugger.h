#pragma once

#include "core/analysis/findings.h"
#include "core/debugger/breakpoints.h"
#include "core/debugger/frozen_mover.h"
#include "core/debugger/host_side.h"

namespace warpsight {

// Which warps a step or a continue lets run.
enum class Moves : std::uint8_t {
  kAuto,  // The focused warp, and then all if the step cannot be done soon that way.
  kWarp,
  kBlock,
  kAll,
};

enum class Step : std::uint8_t { kInto, kOver, kOverLoops, kOut, kInstruction, kInstructionOver };

struct Stop {
  enum class Reason : std::uint8_t {
    kStep,
    kBreakpoint,
    kPause,
    kFault,
    kApiError,
    kThreadExit,
    kFinding,
    kWatchpoint
  };

  Reason reason{};
  std::set<int> breakpoints;
  std::uint64_t warps = 0;  // That have hit them.
  std::vector<std::string> notes;
  std::optional<expr::Value> returned;
  std::vector<Change> changes;  // The notes say the same.

  // The first note then says why.
  bool is_on_host() const { return reason == Reason::kApiError || reason == Reason::kFinding; }
};

// The debugger behind the console and the editor. Its breakpoints and settings outlive a program.
class Debugger {
 public:
  struct Listener : Breakpoints::Watcher {
    std::function<void(int breakpoint)> on_sites_changed;
    // Ends a `resume` as an interruption does, but only after every warp that has arrived has been tested.
    std::function<bool()> wants_pause = [] { return false; };
  };

  struct Settings {
    Moves step_moves = Moves::kAuto;
    Moves continue_moves = Moves::kAll;
    bool steps_into_libraries = false;
  };

  explicit Debugger(Listener listener) : listener_(std::move(listener)) {}

  // Both must outlive `close`. `control` is null for a dump.
  Stop open(Inspect& target, Control* control);
  void close();
  bool is_open() const { return program_ != nullptr; }
  // Fails if nothing is open.
  Debuggee& debuggee();

  Listener& listener() { return listener_; }
  Settings& settings() { return settings_; }
  KeptValues& kept() { return kept_; }
  Breakpoints& breakpoints() { return breakpoints_; }
  int add_breakpoint(Breakpoint breakpoint);
  // On an expression in that frame of the thread, yet to be added.
  Breakpoint watchpoint(const expr::Expression& expression, const Thread& thread, const StackFrame& frame);
  const std::vector<Fault>& faults() { return program().faults; }

  // Null while no thread is on the GPU.
  std::optional<Thread> focus();
  Thread require_focus();
  void set_focus(const Thread& thread, std::size_t hidden = 0);
  // Of the focused thread, without the inlined calls that it has yet to step into.
  std::vector<StackFrame> stack();
  // It is kept until another kernel's is wanted, so that a step does not ask the agent again.
  const HostSide& host_side(const std::optional<Thread>& thread);
  std::size_t selected_frame() { return program().frame; }
  void select_frame(std::size_t index);
  FrameScope scope() { return scope_of(focus(), selected_frame()); }
  // The same frame of any thread, counted from the innermost that is shown.
  FrameScope scope_of(const std::optional<Thread>& thread, std::size_t frame);

  // Fails for a dump, and after a fault other than a brkpt.
  void require_movable();
  // These return when the GPUs have stopped again.
  Stop resume();
  Stop step(Step how);
  Stop run_to(const Location& location);

 private:
  struct Arrival {
    CodeAddress pc;
    // The driver takes a broken warp past its breakpoint, though it stops calling it broken once another has stepped.
    bool was_broken;
  };
  using Arrivals = std::map<WarpRef, Arrival>;
  static Arrival arrival_of(const Thread& thread, const Arrivals& earlier);

  // What belongs to one program.
  struct Program {
    Program(Inspect& target, Control* control) : debuggee(target, control) {}

    Debuggee debuggee;
    FrozenMover mover{debuggee};
    std::optional<ThreadId> focus;
    std::size_t hidden = 0;
    std::size_t frame = 0;
    std::vector<Fault> faults;
    std::unique_ptr<HostSide> host_side;
    std::optional<std::pair<DeviceId, GridId>> host_sides_grid;
    Arrivals counted;  // Warps whose arrival at a breakpoint has been dealt with.
    HostCatches catches;
  };

  struct Mover {
    ThreadId thread;
    std::unique_ptr<Goal> goal;
    bool is_done = false;
  };

  using MakeGoal = std::function<std::unique_ptr<Goal>(const Thread&)>;

  Program& program();
  bool should_pause() const { return listener_.is_interrupted() || listener_.wants_pause(); }
  void prepare_to_move();
  void take_in_loads();
  std::optional<Stop> run_freely(const std::set<CodeSite>& also);
  std::optional<Stop> examine(const std::function<bool(const Warp&)>& has_arrived, const Store* store = nullptr);
  std::optional<Stop> examine_breakpoints(const std::function<bool(const Warp&)>& has_arrived);
  bool pass_watched_stores(const std::vector<Thread>& leaders, std::optional<Stop>& stop);
  std::optional<Stop> examine_faults();
  Stop pursue(const MakeGoal& make_goal, Moves moves);
  std::optional<Stop> move_frozen(const Thread& thread, const Goal& goal, bool& is_stuck);
  std::optional<Stop> move_all(const Thread& thread, const Goal& goal);
  void select_users_frame();
  Stop settle(Stop stop);

  Listener listener_;
  Settings settings_;
  Breakpoints breakpoints_;
  KeptValues kept_;
  std::unique_ptr<Program> program_;
};

}  // namespace warpsight
