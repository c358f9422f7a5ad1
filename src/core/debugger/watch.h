#pragma once

#include <memory>

#include "core/debugger/frame_scope.h"
#include "core/debugger/stores.h"

namespace warpsight {

// What has become of a watched value. Of an array or a struct it gives the first part that differs.
struct Change {
  int breakpoint = 0;
  std::string expression;
  std::string old_value;
  std::string new_value;
  std::optional<ThreadId> writer;
  std::string cause;  // A sentence on who wrote it, and where.
};

// A watchpoint. A GPU has no hardware for them, so it is made of breakpoints on the places that can change the value.
class Watch {
 public:
  // The expression is read in that frame of the thread. Fails if it cannot be watched.
  static std::shared_ptr<Watch> on(const expr::Expression& expression, Debuggee& debuggee, KeptValues& kept,
                                   const Thread& thread, const StackFrame& frame);
  virtual ~Watch() = default;

  const std::string& text() const { return expression_.text; }
  bool is_in(const Module& module) const { return module.device == owner_.device && module.id == module_; }
  // Asked again whenever more of its module is loaded.
  virtual std::set<CodeAddress> sites_in(ModuleSymbols& symbols) = 0;
  // For the user: what it sees, and what that costs.
  virtual std::string coverage() const = 0;

  // Null unless the warp rests on a store that may reach the value.
  virtual std::optional<Store> store_ahead(const Thread& /*leader*/) { return std::nullopt; }
  // Why there is nothing left to watch; empty if there is.
  virtual std::string ending() = 0;
  // Asked after each move. `store` is null unless the move was that one store.
  std::optional<Change> look(const Store* store);
  // What the user assigns while the GPU is stopped is not reported.
  void accept_assignments();

 protected:
  struct Reading {
    const Type* type = nullptr;
    Bytes bytes;

    bool operator==(const Reading&) const = default;
  };

  Watch(expr::Expression expression, Debuggee& debuggee, KeptValues& kept, const Thread& thread);

  // Null while the value cannot be had.
  virtual std::optional<Reading> read() = 0;
  // False while the value may be half written.
  virtual bool is_settled() { return true; }
  // `offset` is that of the first byte that differs.
  virtual void find_cause(Change& change, std::uint64_t offset, const Store* store) = 0;
  virtual void note_place() {}

  expr::Expression expression_;
  Debuggee& debuggee_;
  KeptValues& kept_;
  ThreadId owner_;
  ModuleId module_{};

 private:
  Change describe(const Reading& before, const Reading& now, const Store* store);

  std::optional<Reading> last_;     // As the user knows it.
  std::optional<Reading> at_stop_;  // As it was when the GPU last stopped.
};

// The two kinds, each in its own file. Memory is watched as a place, whoever writes to it. Anything else is an
// expression in one frame of one thread.
std::shared_ptr<Watch> watch_memory(const expr::Expression& expression, Debuggee& debuggee, KeptValues& kept,
                                    const Thread& thread, const Type& type, MemoryRange range);
std::shared_ptr<Watch> watch_frame(const expr::Expression& expression, Debuggee& debuggee, KeptValues& kept,
                                   const Thread& thread, const StackFrame& frame);

}  // namespace warpsight
