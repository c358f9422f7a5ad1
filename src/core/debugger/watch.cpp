#include "core/debugger/watch.h"

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace warpsight {
namespace {

struct Part {
  std::string expression;
  const Type* type = nullptr;
  std::uint64_t offset = 0;
};

// The innermost element or member that holds a byte.
Part part_at(Part whole, std::uint64_t byte) {
  const Type& type = whole.type->plain();
  const std::string owner = expr::as_operand(whole.expression);
  if (type.kind == Type::Kind::kArray && type.target->size != 0) {
    const std::uint64_t index = (byte - whole.offset) / type.target->size;
    return part_at({std::format("{}[{}]", owner, index), type.target, whole.offset + (index * type.target->size)},
                   byte);
  }
  for (const Type::Member& member : type.members) {
    const std::uint64_t start = whole.offset + member.offset;
    if (member.bits != 0 || byte - start >= member.type->size) continue;
    const bool has_name = !member.is_base && !member.name.empty();
    return part_at({has_name ? owner + "." + member.name : whole.expression, member.type, start}, byte);
  }
  return whole;
}

}  // namespace

Watch::Watch(expr::Expression expression, Debuggee& debuggee, KeptValues& kept, const Thread& thread)
    : expression_(std::move(expression)), debuggee_(debuggee), kept_(kept), owner_(thread.id()) {
  const CodePlace kernel = thread.grid() != nullptr ? debuggee.locate(thread, thread.grid()->entry) : CodePlace();
  if (!kernel) fail("the code of this kernel cannot be read, so nothing in it can be watched");
  module_ = kernel.owner->id;
}

std::shared_ptr<Watch> Watch::on(const expr::Expression& expression, Debuggee& debuggee, KeptValues& kept,
                                 const Thread& thread, const StackFrame& frame) {
  if (assigns(expression.root)) fail("{} would change the program; == compares", expression.text);
  FrameScope scope(debuggee, kept, thread, frame.physical, frame.inlined);
  const expr::Value value = referent(evaluate(expression, scope), scope);
  if (value.type->size == 0) fail("{} has no size; ARRAY[0]@COUNT gives it one", expression.text);
  if (value.type->size > expr::kLargestValue)
    fail("{} has {}, and a watch takes at most {}", expression.text, size_text(value.type->size),
         size_text(expr::kLargestValue));
  const expr::Piece* place = value.memory();
  if (place != nullptr && (place->space == Space::kParameter || place->space == Space::kConstant))
    fail("{} is in constant memory, which no kernel can write", expression.text);
  // The slot of a spilled register is the variable's for only a part of the function.
  const bool stays = place != nullptr && (place->space != Space::kLocal || !scope.has_met_spill());
  if (stays) load(value, scope);
  const std::shared_ptr<Watch> watch =
      stays ? watch_memory(expression, debuggee, kept, thread, *value.type,
                           {place->address, static_cast<std::uint32_t>(place->size), place->space})
            : watch_frame(expression, debuggee, kept, thread, frame);
  watch->accept_assignments();
  if (stays && !watch->last_) fail("the driver does not say which memory {} is in", expression.text);
  watch->note_place();
  return watch;
}

void Watch::accept_assignments() {
  const std::optional<Reading> now = read();
  if (std::exchange(at_stop_, now) != now && now) last_ = now;
}

std::optional<Change> Watch::look(const Store* store) {
  at_stop_ = read();
  if (!is_settled()) return std::nullopt;
  std::optional<Change> change;
  if (at_stop_ && last_ && at_stop_->type == last_->type && at_stop_ != last_)
    change = describe(*last_, *at_stop_, store);
  if (at_stop_) last_ = at_stop_;
  note_place();
  return change;
}

Change Watch::describe(const Reading& before, const Reading& now, const Store* store) {
  const std::uint64_t offset = std::ranges::mismatch(before.bytes, now.bytes).in1 - before.bytes.begin();
  const Part part = part_at({text(), now.type, 0}, offset);
  FrameScope scope(debuggee_, kept_, debuggee_.find(owner_), 0, 0);
  const auto shown = [&](const Reading& one) {
    return expr::format(expr::Value{one.type, {expr::Piece::of(one.bytes)}}.part(*part.type, part.offset), scope);
  };
  Change change{0, part.expression, shown(before), shown(now), {}, {}};
  find_cause(change, offset, store);
  const std::size_t end = std::min<std::size_t>(part.offset + part.type->size, now.bytes.size());
  if (!std::ranges::equal(ByteView(before.bytes).subspan(end), ByteView(now.bytes).subspan(end)))
    change.cause += " Later parts changed too.";
  return change;
}

}  // namespace warpsight
