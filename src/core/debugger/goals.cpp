#include "core/debugger/goals.h"

#include <algorithm>

#include "base/failure.h"

namespace warpsight {
namespace {

using Chain = std::vector<SourceLine>;  // Outermost first.

Chain chain_of(const CodePlace& place, CodeAddress address) {
  Chain chain = place ? place.module->chain_at(address) : Chain();
  std::ranges::reverse(chain);
  return chain;
}

bool is_library(const SourceLine& step) { return step.file != nullptr && is_library_file(step.file->path); }

std::size_t common_length(const Chain& a, const Chain& b) {
  const auto is_same = [](const SourceLine& x, const SourceLine& y) {
    return x.file == y.file && x.line == y.line && x.inlined_function == y.inlined_function;
  };
  return std::ranges::mismatch(a, b, is_same).in1 - a.begin();
}

class NextLine final : public Goal {
 public:
  NextLine(const Position& start, std::size_t hidden, LineStep how)
      : Goal(start.depth),
        line_(chain_of(start.place, start.pc)),
        enters_(how >= LineStep::kInto),
        lowest_(how == LineStep::kOverLoops ? start.pc : kNoAddress) {
    if (line_.empty())
      fail("this code has no line information: 'stepi' and 'finish' work, and nvcc -lineinfo or -G adds lines");
    line_.resize(line_.size() - std::min(hidden, line_.size() - 1));
    shows_libraries_ = how == LineStep::kIntoLibraries || is_library(line_.back());
  }

  bool is_reached(const Position& now) override {
    if (now.depth > depth_) {
      if (!now.place || now.pc != now.place.function->start || !enters(now.place)) return false;
      depth_ = now.depth;
      body_ = now.place.module->end_of_prologue(*now.place.function);
      line_.clear();
    }
    if (now.depth < depth_) {
      depth_ = now.depth;
      body_ = lowest_ = kNoAddress;
      line_.clear();
    }
    if (passes(now.place, now.pc)) return false;
    const Chain here = visible(now.place, now.pc);
    const std::size_t shown = std::min(common_length(here, line_) + 1, here.size());
    // As in gdb, a thread that comes to the middle of a line, as after a return, finishes that line.
    const Chain before = now.pc > now.place.function->start ? visible(now.place, now.pc - kInstructionSize) : Chain();
    if (body_ == kNoAddress && !now.place.module->statements_of(*now.place.function) && before.size() == here.size() &&
        common_length(before, here) == here.size()) {
      line_ = here;
      if (!enters_) line_.resize(shown);
      return false;
    }
    hidden_ = chain_of(now.place, now.pc).size() - shown;
    return true;
  }

  bool passes(const CodePlace& place, CodeAddress address) const override {
    if (address < body_ || address < lowest_) return true;
    const Chain here = visible(place, address);
    if (here.empty() || here.back().line == 0) return true;
    if (const auto& statements = place.module->statements_of(*place.function);
        statements && !statements->contains(address))
      return true;
    return !line_.empty() && common_length(here, line_) == line_.size() && (here.size() == line_.size() || !enters_);
  }

  bool enters(const CodePlace& callee) const override {
    return enters_ && (!callee || !visible(callee, callee.function->start).empty());
  }

 private:
  // From the user's own code, a step passes through __syncthreads, atomicAdd and the like.
  Chain visible(const CodePlace& place, CodeAddress address) const {
    Chain chain = chain_of(place, address);
    while (!shows_libraries_ && !chain.empty() && is_library(chain.back())) chain.pop_back();
    return chain;
  }

  Chain line_;
  bool enters_;
  CodeAddress lowest_;
  CodeAddress body_{};  // Where the prologue ends, in a function that the step has entered.
  bool shows_libraries_ = false;
};

class NextInstruction final : public Goal {
 public:
  NextInstruction(const Position& start, bool enters_calls)
      : Goal(start.depth), start_(start.pc), enters_(enters_calls) {}

  bool is_reached(const Position& now) override {
    return now.depth > depth_ ? enters_ : now.depth < depth_ || now.pc != start_;
  }
  bool passes(const CodePlace&, CodeAddress address) const override { return address == start_; }
  bool enters(const CodePlace&) const override { return enters_; }

 private:
  CodeAddress start_;
  bool enters_;
};

class OutOfInlined final : public Goal {
 public:
  OutOfInlined(std::size_t depth, Chain callers) : Goal(depth), callers_(std::move(callers)) {}

  bool is_reached(const Position& now) override {
    if (now.depth != depth_) return now.depth < depth_;
    if (passes(now.place, now.pc)) return false;
    const std::size_t frames = chain_of(now.place, now.pc).size();
    hidden_ = frames - std::min(frames, callers_.size());
    return true;
  }

  bool passes(const CodePlace& place, CodeAddress address) const override {
    const Chain here = chain_of(place, address);
    return here.size() > callers_.size() && common_length(here, callers_) == callers_.size();
  }

 private:
  Chain callers_;
};

class AtSites final : public Goal {
 public:
  AtSites(std::size_t depth, std::vector<Site> sites) : Goal(depth), sites_(std::move(sites)) {}

  bool is_reached(const Position& now) override {
    const auto site = std::ranges::find(sites_, now.pc, [](const Site& one) { return one.code.address; });
    hidden_ = site != sites_.end() ? site->inlined : 0;
    return site != sites_.end() || now.depth < depth_;
  }

  std::set<CodeSite> targets() const override {
    std::set<CodeSite> all;
    std::ranges::transform(sites_, std::inserter(all, all.end()), &Site::code);
    return all;
  }

 private:
  std::vector<Site> sites_;
};

}  // namespace

Position Position::of(Debuggee& debuggee, const Thread& thread) {
  return {thread.pc(), debuggee.callers(thread).size(), debuggee.locate(thread, thread.pc())};
}

std::unique_ptr<Goal> next_line(const Position& start, std::size_t hidden, LineStep how) {
  return std::make_unique<NextLine>(start, hidden, how);
}

std::unique_ptr<Goal> next_instruction(const Position& start, bool enters_calls) {
  return std::make_unique<NextInstruction>(start, enters_calls);
}

std::unique_ptr<Goal> out_of_frame(const Position& frame, std::size_t inlined) {
  Chain chain = chain_of(frame.place, frame.pc);
  if (inlined + 1 < chain.size()) {
    chain.resize(chain.size() - inlined - 1);
    return std::make_unique<OutOfInlined>(frame.depth, std::move(chain));
  }
  if (frame.depth == 0) fail("this is the kernel's own frame, which returns to no one; 'continue' runs on");
  return at_sites(frame.depth, {});
}

std::unique_ptr<Goal> at_sites(std::size_t depth, const std::vector<Site>& sites) {
  return std::make_unique<AtSites>(depth, sites);
}

}  // namespace warpsight
