// Watches an expression in one frame of one thread, with a breakpoint on each line of the function, and after each
// write to a register that it names.

#include <algorithm>

#include "base/text.h"
#include "core/cubin/decoder.h"
#include "core/cubin/machine_code.h"
#include "core/debugger/location.h"
#include "core/debugger/views.h"
#include "core/debugger/watch.h"

namespace warpsight {
namespace {

struct Inputs {
  std::vector<Register> registers;
  bool has_others = false;  // Variables or memory.

  void add(const expr::Node& node) {
    using Kind = expr::Node::Kind;
    if (const std::optional<Register> named = node.kind == Kind::kDollar ? register_named(node.text) : std::nullopt)
      registers.push_back(*named);
    has_others |= node.kind == Kind::kName || node.kind == Kind::kIndex || node.kind == Kind::kMember ||
                  (node.kind == Kind::kUnary && node.text == "*");
    for (const expr::Node& operand : node.operands) add(operand);
  }
};

class FrameWatch final : public Watch {
 public:
  FrameWatch(const expr::Expression& expression, Debuggee& debuggee, KeptValues& kept, const Thread& thread,
             const StackFrame& frame)
      : Watch(expression, debuggee, kept, thread) {
    const CodeAddress at = frame.physical > 0 ? call_before(frame.pc) : frame.pc;
    const CodePlace place = debuggee.locate(thread, at);
    if (!place || !is_in(*place.owner)) fail("this frame is not in the kernel's module; 'up' selects one that is");
    const CallChain callers = debuggee.callers(thread);
    depth_ = callers.size() - std::min(callers.size(), frame.physical);
    if (depth_ > 0) sites_.insert(callers[frame.physical]);
    const std::vector<SourceLine> chain = place.module->chain_at(at);
    calls_.assign(chain.begin() + static_cast<std::ptrdiff_t>(std::min(frame.inlined, chain.size())), chain.end());
    since_ = frame.source;
    add_sites(place, architecture_number(thread.device->arch));
  }

  std::set<CodeAddress> sites_in(ModuleSymbols&) override { return sites_; }

  std::string coverage() const override {
    return std::format(
        "It follows {} in this frame. The GPU stops briefly at each of {}, whichever warp comes there; "
        "'set continue-moves warp' is quicker in a large grid.",
        text_of(owner_), counted(sites_.size(), "place"));
  }

  std::string ending() override {
    const std::optional<Thread> thread = debuggee_.find(owner_);
    if (!thread) return "its thread has exited";
    return debuggee_.callers(*thread).size() < depth_ ? "its function has returned" : "";
  }

 private:
  void add_sites(const CodePlace& place, int architecture) {
    const Function& function = *place.function;
    const Cubin& cubin = place.module->cubin();
    Inputs inputs;
    inputs.add(expression_.root);
    if (inputs.registers.empty() && !inputs.has_others) fail("{} is constant", text());
    if (inputs.has_others) {
      place.module->for_each_row([&](CodeAddress address, const SourceLine&) {
        if (function.contains(address)) sites_.insert(plantable(cubin, function, address));
      });
      if (calls_.empty()) fail("this code has no line information, so only memory and registers can be watched");
    }
    if (inputs.registers.empty()) return;
    CodeAddress next = function.start;
    for (const Instruction& instruction : instructions_in(cubin.code_of(function), architecture)) {
      next = next + kInstructionSize;
      const auto is_written = [&](Register one) { return may_write(instruction, one); };
      if (function.contains(next) && std::ranges::any_of(inputs.registers, is_written))
        sites_.insert(plantable(cubin, function, next));
    }
  }

  // How many inlined calls the thread is inside the watched frame. Null while it is elsewhere.
  std::optional<std::size_t> inlined_depth(const Thread& thread) {
    const CodePlace place = debuggee_.locate(thread, thread.pc());
    if (!place || debuggee_.callers(thread).size() != depth_) return std::nullopt;
    const std::vector<SourceLine> chain = place.module->chain_at(thread.pc());
    if (calls_.size() <= 1) return std::max<std::size_t>(chain.size(), 1) - 1;
    if (chain.size() < calls_.size()) return std::nullopt;
    const auto own = chain.end() - static_cast<std::ptrdiff_t>(calls_.size());
    const bool is_same_copy = own->inlined_function == calls_.front().inlined_function &&
                              std::ranges::equal(own + 1, chain.end(), calls_.begin() + 1, calls_.end(), {},
                                                 &SourceLine::line, &SourceLine::line);
    return is_same_copy ? std::optional<std::size_t>(own - chain.begin()) : std::nullopt;
  }

  std::optional<Reading> read() override {
    const std::optional<Thread> thread = debuggee_.find(owner_);
    const std::optional<std::size_t> inlined = thread ? inlined_depth(*thread) : std::nullopt;
    if (!inlined) return std::nullopt;
    try {
      FrameScope scope(debuggee_, kept_, thread, 0, *inlined);
      const expr::Value value = referent(evaluate(expression_, scope), scope);
      return Reading{value.type, load(value, scope)};
    } catch (const Failure&) {
      return std::nullopt;  // It is out of scope, or optimised out, at this instruction.
    }
  }

  bool is_settled() override {
    const std::optional<Thread> thread = debuggee_.find(owner_);
    return thread && sites_.contains(thread->pc());
  }

  void note_place() override {
    const std::optional<Thread> thread = debuggee_.find(owner_);
    if (const std::optional<std::size_t> inlined = thread ? inlined_depth(*thread) : std::nullopt)
      since_ = debuggee_.code().frames(owner_.device, thread->grid(), thread->pc(), {}).at(*inlined);
  }

  void find_cause(Change& change, std::uint64_t, const Store*) override {
    change.writer = owner_;
    change.cause = std::format("It changed in {}, since that was in {}.", text_of(owner_), place_of(since_));
  }

  std::size_t depth_ = 0;
  std::vector<SourceLine> calls_;  // The watched frame, and the inlined calls that lead to it.
  std::set<CodeAddress> sites_;
  Frame since_;
};

}  // namespace

std::shared_ptr<Watch> watch_frame(const expr::Expression& expression, Debuggee& debuggee, KeptValues& kept,
                                   const Thread& thread, const StackFrame& frame) {
  return std::make_shared<FrameWatch>(expression, debuggee, kept, thread, frame);
}

}  // namespace warpsight
