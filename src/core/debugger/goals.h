#pragma once

#include <memory>

#include "core/debugger/debuggee.h"
#include "core/debugger/location.h"

namespace warpsight {

// Where one thread is.
struct Position {
  CodeAddress pc{};
  std::size_t depth = 0;  // The number of its callers.
  CodePlace place;

  static Position of(Debuggee& debuggee, const Thread& thread);
};

// Where a step is to end. It says nothing of how the thread gets there.
class Goal {
 public:
  virtual ~Goal() = default;

  // Asked after every move.
  virtual bool is_reached(const Position& now) = 0;
  // False if the goal must look at the thread when it comes to this instruction of the goal's own frame.
  virtual bool passes(const CodePlace& /*place*/, CodeAddress /*address*/) const { return true; }
  // True if the step may end inside this function. `callee` is empty if the code does not say which it is.
  virtual bool enters(const CodePlace& /*callee*/) const { return false; }
  // Places in any frame at which it ends.
  virtual std::set<CodeSite> targets() const { return {}; }

  // Deeper frames are of no interest.
  std::size_t depth() const { return depth_; }
  // Once it is reached: the inlined calls that begin here, and that the user has yet to step into.
  std::size_t hidden() const { return hidden_; }

 protected:
  explicit Goal(std::size_t depth) : depth_(depth) {}

  std::size_t depth_;
  std::size_t hidden_ = 0;
};

enum class LineStep : std::uint8_t { kOver, kOverLoops, kInto, kIntoLibraries };

// `hidden` is the number of innermost inlined frames that the thread is not shown in. These fail where they make no
// sense.
std::unique_ptr<Goal> next_line(const Position& start, std::size_t hidden, LineStep how);
std::unique_ptr<Goal> next_instruction(const Position& start, bool enters_calls);
// `frame` is the position of a physical frame, and `inlined` counts the inlined frames inside the one to leave.
std::unique_ptr<Goal> out_of_frame(const Position& frame, std::size_t inlined);
// It also ends if the frame returns. With no sites it ends only then, which for a kernel is never.
std::unique_ptr<Goal> at_sites(std::size_t depth, const std::vector<Site>& sites);

}  // namespace warpsight
