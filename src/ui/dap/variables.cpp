#include "ui/dap/variables.h"

#include <algorithm>

#include "ui/dap/memory_reference.h"

namespace warpsight::dap {
namespace {

using expr::Value;

constexpr std::uint64_t kMostChildren = 10'000;
constexpr std::uint64_t kMostUnpagedChildren = 1000;

const Type& referred_type(const Type& type) {
  return type.is(Type::Kind::kReference) ? type.plain().target->plain() : type.plain();
}

std::vector<Child> locals_of(Adapter& adapter, const FrameRef& frame, FrameScope& scope) {
  std::vector<Child> children;
  const StoppedState& stopped = adapter.stopped;
  if (stopped.stop.returned && frame.index == 0 && frame.thread == stopped.stopped_thread)
    children.push_back({"(returned)", {}, stopped.stop.returned, {}});
  std::map<std::string, int> seen;
  for (const std::vector<FrameScope::Named>& list : {scope.arguments(), scope.locals()}) {
    for (const FrameScope::Named& variable : list) {
      const int count = ++seen[variable.name];
      children.push_back({count == 1 ? variable.name : std::format("{} #{}", variable.name, count), variable.name,
                          variable.value, variable.value ? "" : scope.text_of(variable)});
    }
  }
  // The name of a hidden variable may give the other one.
  for (Child& child : children) {
    if (seen[child.expression] > 1) child.expression.clear();
  }
  if (const std::string why = scope.why_locals_are_missing(); !why.empty())
    children.push_back({"(variables)", {}, {}, std::format("<{}>", why)});
  return children;
}

Child named_value(FrameScope& scope, const std::string& expression) {
  try {
    return {expression, expression, evaluate(expr::Expression::parse(expression), scope), {}};
  } catch (const Failure& failure) {
    return {expression, expression, {}, std::format("<{}>", failure.what())};
  }
}

// A caller's are those that it will have again, so each is looked up. One call says which there are.
std::vector<Child> registers_of(Debugger& debugger, const FrameRef& frame, FrameScope& scope) {
  using enum Register::File;
  std::vector<Child> children{named_value(scope, "$pc")};
  const std::optional<Thread> thread = frame.thread ? debugger.debuggee().find(*frame.thread) : std::nullopt;
  const auto all = thread ? debugger.debuggee().target().registers(thread->warp->ref) : std::nullopt;
  if (!thread || !all) return children;
  const LaneRegisters& own = all->lanes[thread->lane];
  for (const auto& [file, count] : {std::pair(kGeneral, own.general.size()),
                                    {kPredicate, own.predicates.size()},
                                    {kUniform, all->uniform.general.size()},
                                    {kUniformPredicate, all->uniform.predicates.size()}}) {
    for (std::uint32_t number = 0; number < count; number++) {
      const Register one{file, number};
      Child& child = children.emplace_back(named_value(scope, "$" + one.name()));
      if (const auto word = value_of(one, own, all->uniform); word && child.value && frame.physical == 0)
        child.text = expr::format(Value::of(*child.value->type, *word), scope,
                                  {file == kGeneral || file == kUniform ? 'z' : '\0'});
    }
  }
  return children;
}

Child part_of(const Container& whole, FrameScope& scope, std::uint64_t index) {
  const Type& type = referred_type(*whole.value.type);
  const std::string owner = expr::as_operand(whole.expression);
  Child child;
  if (type.kind == Type::Kind::kPointer) {
    child = {"*", "*" + owner, {}, {}};
  } else if (type.kind == Type::Kind::kArray) {
    child = {std::format("[{}]", index), std::format("{}[{}]", owner, index), {}, {}};
  } else if (const Type::Member& member = type.members.at(index); member.is_base || member.name.empty()) {
    child.name = member.is_base ? std::format("<{}>", member.name) : std::format("(unnamed #{})", index + 1);
  } else {
    child = {member.name, owner + "." + member.name, {}, {}};
  }
  if (whole.expression.empty()) child.expression.clear();
  try {
    child.value = expr::child_of(whole.value, index, scope).second;
  } catch (const Failure& failure) {
    child.text = std::format("<{}>", failure.what());
  }
  return child;
}

// One read serves a whole page of numbers.
void read_together(std::vector<Child>& elements, FrameScope& scope, char letter) {
  const std::optional<Value>& first = elements.front().value;
  if (!first || first->memory() == nullptr || expr::count_children(*first->type) > 0) return;
  const Type& type = *first->type;
  const Value page =
      settled(Value::at(type.array(elements.size()), first->memory()->space, first->memory()->address), scope);
  for (std::uint64_t offset = 0; Child& element : elements)
    element.text = expr::format(page.part(type, std::exchange(offset, offset + type.size)), scope, {letter});
}

std::vector<Child> parts_of(const Container& whole, FrameScope& scope, Paging paging, char letter) {
  const std::uint64_t count = expr::count_children(*whole.value.type);
  if (paging.count > kMostChildren && count > kMostChildren)
    fail("at most {} can be shown at once", counted(kMostChildren, "element"));
  const bool is_cut = paging.count == 0 && paging.of(count).size() > kMostUnpagedChildren;
  if (is_cut) paging.count = kMostUnpagedChildren;
  std::vector<Child> children;
  for (const std::uint64_t index : paging.of(count)) children.push_back(part_of(whole, scope, index));
  if (!children.empty() && referred_type(*whole.value.type).kind == Type::Kind::kArray)
    read_together(children, scope, letter);
  if (is_cut)
    children.push_back(
        {"...", {}, {}, std::format("<{} in all; ARRAY[FIRST]@COUNT shows others>", with_commas(count))});
  return children;
}

// Where a pointer points, or where anything else is.
std::optional<std::string> memory_of(Adapter& adapter, const FrameRef& frame, FrameScope& scope, const Value& value) {
  try {
    const Value whole = referent(value, scope);
    MemoryReference place;
    if (whole.type->is(Type::Kind::kPointer)) {
      place = {load_word(whole, scope), whole.type->plain().space, {}};
    } else if (const expr::Piece* piece = whole.memory()) {
      place = {piece->address, piece->space, {}};
    } else {
      return std::nullopt;
    }
    const std::optional<Thread> focus = adapter.debugger.focus();
    const bool is_plain =
        place.space == Space::kGlobal || (place.space == Space::kGeneric && focus && focus->id() == frame.thread);
    if (!is_plain) place.owner = frame.thread;
    return place.text(adapter.memory_owners);
  } catch (const Failure&) {
    return std::nullopt;
  }
}

}  // namespace

std::vector<Child> children_of(Adapter& adapter, const Container& container, FrameScope& scope, Paging paging,
                               char letter) {
  using enum Container::Kind;
  if (container.kind == kValue) return parts_of(container, scope, paging, letter);
  std::vector<Child> all;
  if (container.kind == kLocals) all = locals_of(adapter, container.frame, scope);
  if (container.kind == kRegisters) all = registers_of(adapter.debugger, container.frame, scope);
  if (container.kind == kCoordinates) {
    for (const char* name : {"threadIdx", "blockIdx", "blockDim", "gridDim", "$sm", "$warp", "$lane"})
      all.push_back(named_value(scope, name));
  }
  std::vector<Child> page;
  for (const std::uint64_t index : paging.of(all.size())) page.push_back(std::move(all[index]));
  return page;
}

Child child_named(Adapter& adapter, const Container& container, FrameScope& scope, const std::string& name) {
  const bool is_element = container.kind == Container::Kind::kValue && name.starts_with('[') && name.ends_with(']');
  const Paging paging = is_element ? Paging{address_in(name.substr(1, name.size() - 2)), 1} : Paging{};
  for (Child& child : children_of(adapter, container, scope, paging, 0)) {
    if (child.name == name) return std::move(child);
  }
  fail("there is no {} here", name);
}

Json describe_value(Adapter& adapter, const FrameRef& frame, FrameScope& scope, const Child& child, expr::Style style,
                    const char* field) {
  Json description{
      {field, printable(child.value && child.text.empty() ? expr::format(*child.value, scope, style) : child.text)},
      {"variablesReference", 0}};
  if (!child.value) return description;
  const Type& type = *child.value->type;
  description["type"] = printable(type.name);
  set_if_known(description, "memoryReference", memory_of(adapter, frame, scope, *child.value));
  const std::uint64_t count = expr::count_children(type);
  if (count == 0) return description;
  description["variablesReference"] =
      adapter.stopped.containers.add({Container::Kind::kValue, frame, *child.value, child.expression});
  description[is_indexed(type) ? "indexedVariables" : "namedVariables"] =
      std::min<std::uint64_t>(count, std::numeric_limits<std::int32_t>::max());
  return description;
}

bool is_indexed(const Type& type) { return referred_type(type).kind == Type::Kind::kArray; }

}  // namespace warpsight::dap
