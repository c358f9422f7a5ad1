#include "ui/dap/frames.h"
#include "ui/dap/variables.h"

namespace warpsight::dap {
namespace {

// A row is one line, and the rest is a click away.
constexpr std::uint64_t kElementsInARow = 16;

struct ScopesArguments : Fields {
  std::size_t frame = need<std::size_t>("frameId");
};

Json scopes(Adapter& adapter, const ScopesArguments& given) {
  using enum Container::Kind;
  const FrameRef frame = adapter.stopped.frames.at(given.frame);
  if (!frame.thread) return {{"scopes", Json::array()}};
  const auto scope = [&](const char* name, Container::Kind kind) {
    Json description{{"name", name},
                     {"variablesReference", adapter.stopped.containers.add({kind, frame, {}, {}})},
                     {"expensive", kind == kRegisters}};
    if (kind != kCoordinates) description["presentationHint"] = kind == kLocals ? "locals" : "registers";
    return description;
  };
  return {{"scopes", {scope("Locals", kLocals), scope("CUDA", kCoordinates), scope("Registers", kRegisters)}}};
}

struct VariablesArguments : FormatArguments {
  std::size_t reference = need<std::size_t>("variablesReference");
  std::string filter = get<std::string>("filter");
  Paging paging{get<std::uint64_t>("start"), get<std::uint64_t>("count")};
};

Json variables(Adapter& adapter, const VariablesArguments& given) {
  const Container container = adapter.stopped.containers.at(given.reference);
  const bool has_elements = container.kind == Container::Kind::kValue && is_indexed(*container.value.type);
  Json list = Json::array();
  if (given.filter == (has_elements ? "named" : "indexed")) return {{"variables", list}};
  adapter.begin_progress("Reading variables", true);
  FrameScope scope = scope_of(adapter.debugger, container.frame);
  const char letter = container.kind == Container::Kind::kRegisters ? 'z' : given.letter;
  for (const Child& child : children_of(adapter, container, scope, given.paging, letter)) {
    if (adapter.session.is_interrupted()) fail("it was cancelled");
    Json& row =
        list.emplace_back(describe_value(adapter, container.frame, scope, child, {letter, kElementsInARow}, "value"));
    row["name"] = child.name;
    if (!child.expression.empty()) row["evaluateName"] = child.expression;
  }
  return {{"variables", list}};
}

struct AssignmentArguments : FormatArguments {
  expr::Expression value = expr::Expression::parse(need<std::string>("value"));
};

Json assign_to(Adapter& adapter, const FrameRef& frame, FrameScope& scope, Child target,
               const AssignmentArguments& given) {
  if (!target.value) fail("{} cannot be changed: it is {}", target.name, target.text);
  expr::assign(referent(*target.value, scope), referent(evaluate(given.value, scope), scope), scope);
  target.text.clear();
  adapter.after_response([&adapter] { adapter.announce_changed_values(); });
  return describe_value(adapter, frame, scope, target, {given.letter, kElementsInARow}, "value");
}

struct SetVariableArguments : AssignmentArguments {
  std::size_t reference = need<std::size_t>("variablesReference");
  std::string name = need<std::string>("name");
};

Json set_variable(Adapter& adapter, const SetVariableArguments& given) {
  const Container container = adapter.stopped.containers.at(given.reference);
  FrameScope scope = scope_of(adapter.debugger, container.frame);
  return assign_to(adapter, container.frame, scope, child_named(adapter, container, scope, given.name), given);
}

struct SetExpressionArguments : AssignmentArguments {
  expr::Expression target = expr::Expression::parse(need<std::string>("expression"));
  std::optional<std::size_t> frame = maybe<std::size_t>("frameId");
};

Json set_expression(Adapter& adapter, const SetExpressionArguments& given) {
  const FrameRef frame = frame_numbered(adapter, given.frame);
  FrameScope scope = scope_of(adapter.debugger, frame);
  return assign_to(adapter, frame, scope, {given.target.text, given.target.text, evaluate(given.target, scope), {}},
                   given);
}

constexpr std::array kVariableRequests{
    handle<scopes>("scopes"),
    handle<variables>("variables"),
    handle<set_variable>("setVariable"),
    handle<set_expression>("setExpression"),
};

}  // namespace

std::span<const Handler> variable_requests() { return kVariableRequests; }

}  // namespace warpsight::dap
