#include "core/debugger/frame_scope.h"

#include <algorithm>
#include <ranges>

#include "base/numbers.h"
#include "core/cubin/names.h"
#include "core/debugger/variable_place.h"

namespace warpsight {
namespace {

using expr::Value;

constexpr std::array<std::string_view, 6> kDollarNames{"$pc", "$errorpc", "$sp", "$lane", "$warp", "$sm"};

// $, $$, $$3 and $3. Null for any other name.
std::optional<std::int64_t> history_number(std::string_view name, std::size_t count) {
  const bool is_relative = name.starts_with("$$");
  const std::string_view digits = name.substr(is_relative ? 2 : 1);
  const std::optional<std::uint32_t> number = !digits.empty() ? parse_number<std::uint32_t>(digits)
                                              : is_relative   ? 1
                                                              : 0;
  if (!number) return std::nullopt;
  return is_relative || number == 0U ? static_cast<std::int64_t>(count) - *number : *number;
}

// As the demangler spells it, such as "float const*". What we do not know is shown as bytes.
const Type& type_of_parameter(std::string_view spelling, std::uint32_t size) {
  const std::size_t stars = std::ranges::count(spelling, '*');
  const Type* type = find_builtin_type(spelling.substr(0, std::min(spelling.find(" const"), spelling.find('*'))));
  if (spelling.ends_with('*')) return (type != nullptr && stars == 1 ? *type : builtin_type("void")).pointer();
  if (type != nullptr && type->size == size) return *type;
  return size == 8       ? builtin_type("void").pointer()
         : size % 4 == 0 ? builtin_type("unsigned int").array(size / 4)
                         : builtin_type("unsigned char").array(size);
}

}  // namespace

std::optional<Register> register_named(std::string_view name) {
  std::string upper(name.substr(1));
  std::ranges::transform(upper, upper.begin(), [](unsigned char c) { return std::toupper(c); });
  return name == "$sp" ? FrameRules().base : Register::parse(upper);
}

// Names are looked up at the line that the frame shows. Their places are those of the instruction at which it rests.
CodeAddress FrameScope::shown_instruction() {
  const CodeAddress resting = storage_.instruction();
  return is_innermost_ ? debuggee_.fault_in_frame(storage_.thread(), resting).value_or(resting) : resting;
}

CodePlace FrameScope::place() {
  return has_thread_ ? debuggee_.locate(storage_.thread(), storage_.instruction()) : CodePlace();
}

const FunctionScope* FrameScope::function_scope() {
  const CodePlace here = place();
  DebugInfo* info = here ? here.module->debug_info() : nullptr;
  if (info == nullptr) return nullptr;
  const std::vector<FunctionScope>& scopes = info->scopes_at(shown_instruction());
  return inlined_ < scopes.size() ? &scopes[scopes.size() - 1 - inlined_] : nullptr;
}

// The frame's own module comes first.
template <typename Look>
auto FrameScope::search_modules(Look look) {
  const CodePlace here = place();
  auto found = here ? look(*here.module) : decltype(look(*here.module))();
  for (const Module& module : debuggee_.code().modules()) {
    ModuleSymbols* symbols = found || module.is_drivers_own != 0 ? nullptr : debuggee_.code().symbols_of(module);
    if (symbols != nullptr && symbols != here.module) found = look(*symbols);
  }
  return found;
}

// Triton gives a variable's name to each step on the way to its value, and of a block value it keeps one element.
bool FrameScope::is_trusted(const Variable& variable) {
  if (!place().module->is_triton()) return true;
  const TritonNames* names = triton();
  return names != nullptr && names->locals.contains(variable.name) &&
         names->locals.at(variable.name) == TritonNames::Local::kScalar && variable.type->size != 0 &&
         std::ranges::count(function_scope()->variables, variable.name, &Variable::name) == 1;
}

bool FrameScope::is_block(std::string_view name) {
  const TritonNames* names = triton();
  if (names == nullptr || names->blocks == nullptr || place().module->debug_info() == nullptr) return false;
  const auto local = names->locals.find(name);
  return local != names->locals.end() && local->second == TritonNames::Local::kBlock;
}

Value FrameScope::locate_block(std::string_view name) {
  const CodePlace here = place();
  const std::vector<SourceLine> chain = here.module->chain_at(storage_.instruction());
  const bool is_caller = inlined_ > 0 && inlined_ + 1 == chain.size();
  const TritonBlocks::Share share = triton()->blocks->share_of(
      name, here.module->ptx_place_at(storage_.instruction()).line, is_caller ? chain.back().line : 0);
  return locate_in_registers(*share.type, share.registers, *here.module->debug_info(), *here.function, storage_);
}

std::vector<FrameScope::Named> FrameScope::variables(bool wants_arguments) {
  std::vector<Named> all;
  const FunctionScope* scope = function_scope();
  for (const Variable& variable : scope != nullptr ? std::span(scope->variables) : std::span<const Variable>()) {
    if (variable.is_argument != wants_arguments || variable.name.empty() || !is_trusted(variable)) continue;
    Named& named = all.emplace_back(variable.name);
    try {
      named.value = locate_variable(variable, *place().module->debug_info(), place().function, storage_);
    } catch (const Failure& failure) {
      named.problem = failure.what();
    }
  }
  return all;
}

std::vector<FrameScope::Named> FrameScope::kernel_arguments(bool is_by_name) {
  CodePlace here = place();
  const Grid* grid = has_thread_ && !is_by_name ? storage_.thread().grid() : nullptr;
  if (grid != nullptr) here = debuggee_.locate(storage_.thread(), grid->entry);
  const auto is_kernels_frame = [&] {
    return inlined_ != kReturnedFrame &&
           (here.module->is_triton() || inlined_ + 1 >= here.module->chain_at(shown_instruction()).size());
  };
  const bool is_visible = here && here.function->is_kernel && (!is_by_name || is_kernels_frame());
  const std::optional<KernelParameters> layout =
      is_visible ? here.module->cubin().parameters_of(*here.function) : std::nullopt;
  if (!layout) return {};
  std::vector<std::string> types = parameter_types(here.function->symbol);
  if (types.size() != layout->slots.size()) types.assign(layout->slots.size(), "");
  std::vector<TritonNames::Argument> known(layout->slots.size());
  if (const TritonNames* names = triton(); names != nullptr && names->arguments.size() == known.size())
    known = names->arguments;
  std::vector<Named> all;
  for (std::size_t index = 0; index < known.size(); index++) {
    const auto& [name, type, is_hidden] = known[index];
    const KernelParameters::Slot& slot = layout->slots[index];
    if (is_by_name && is_hidden) continue;
    all.push_back(
        {is_by_name && !name.empty() ? name : std::format("arg{}", index),
         Value::at(type != nullptr && type->size == slot.size ? *type : type_of_parameter(types[index], slot.size),
                   Space::kParameter, layout->bank_offset + slot.offset),
         {}});
  }
  return all;
}

std::vector<FrameScope::Named> FrameScope::arguments() {
  return has_variables() && triton() == nullptr ? variables(true) : kernel_arguments(true);
}

std::vector<FrameScope::Named> FrameScope::locals() {
  std::vector<Named> all = variables(false);
  if (triton() == nullptr) return all;
  for (const std::string& name : std::views::keys(triton()->locals)) {
    if (!is_block(name)) continue;
    Named& named = all.emplace_back(name);
    try {
      named.value = locate_block(name);
    } catch (const Failure& failure) {
      named.problem = failure.what();
    }
  }
  return all;
}

std::string FrameScope::why_locals_are_missing() {
  if (has_variables()) return "";
  const CodePlace here = place();
  if (here && here.module->is_triton()) return std::string(TritonNames::kHasNoPlaces);
  // With -G, some of CUDA's intrinsics are calls of functions that have no source.
  if (here && here.module->has_debug_info() && here.module->chain_at(storage_.instruction()).empty())
    return "this function has no source: 'up' selects its caller";
  return "this code has no information on variables: build it with nvcc -G";
}

const Type* FrameScope::result_type() { return has_variables() ? function_scope()->result : nullptr; }

std::vector<std::string> FrameScope::visible_names() {
  std::vector<std::string> names{"threadIdx", "blockIdx", "blockDim", "gridDim"};
  for (const std::vector<Named>& list : {arguments(), locals()})
    std::ranges::transform(list, std::back_inserter(names), &Named::name);
  if (has_variables()) std::ranges::move(place().module->debug_info()->global_names(), std::back_inserter(names));
  return names;
}

std::string FrameScope::text_of(const Named& variable, expr::Style style) {
  return variable.value ? expr::format(*variable.value, *this, style) : std::format("<{}>", variable.problem);
}

std::optional<Value> FrameScope::find_built_in(std::string_view name) {
  const auto triple = [](Dim3 index) { return Value{&builtin_type("uint3"), {expr::Piece::of(bytes_of(index))}}; };
  if (name == "warpSize") return Value::of(builtin_type("int"), kLanesPerWarp);
  if (name == "blockIdx") return triple(storage_.thread().warp->block_idx);
  if (name == "clusterIdx") return triple(storage_.thread().warp->cluster_idx);
  if (name != "threadIdx" && name != "blockDim" && name != "gridDim" && name != "clusterDim") return std::nullopt;
  const Grid* grid = storage_.thread().grid();
  if (grid == nullptr) throw expr::Unavailable::unreadable("the driver does not describe the grid");
  has_named_lane_ |= name == "threadIdx";
  return triple(name == "threadIdx"  ? storage_.thread().id().thread
                : name == "blockDim" ? grid->block_dim
                : name == "gridDim"  ? grid->grid_dim
                                     : grid->cluster_dim);
}

std::optional<Value> FrameScope::find_global(std::string_view name) {
  return search_modules([&](ModuleSymbols& module) -> std::optional<Value> {
    if (DebugInfo* info = module.debug_info()) {
      if (const std::optional<Variable> variable = info->global(name))
        return locate_variable(*variable, *info, nullptr, storage_);
      if (const auto enumerator = info->enumerator(name)) return Value::of(*enumerator->first, enumerator->second);
    }
    const std::optional<MemoryRange> object = module.cubin().find_object(name);
    if (!object) return std::nullopt;
    return Value::at(builtin_type("unsigned char").array(object->size), space_at(object->space, object->address),
                     object->address);
  });
}

std::optional<Value> FrameScope::find_in_source(std::string_view name) {
  constexpr int kDeepest = 16;
  const CodePlace here = place();
  if (!here || constants_open_ == kDeepest) return std::nullopt;
  for (const SourceLine& step : here.module->chain_at(shown_instruction())) {
    const std::optional<std::string> text =
        step.file != nullptr ? debuggee_.constant_in(*step.file, name) : std::nullopt;
    if (!text) continue;
    FrameScope outside = *this;
    outside.constants_open_++;
    try {
      return evaluate(expr::Expression::parse(*text), outside);
    } catch (const Failure&) {
      return std::nullopt;  // It needs a macro or a call.
    }
  }
  return std::nullopt;
}

std::optional<Value> FrameScope::find(std::string_view name) {
  if (constants_open_ > 0) return find_in_source(name);
  if (name.starts_with("::")) {
    const std::optional<Value> global = find_global(name.substr(2));
    return global ? global : find_in_source(name.substr(2));
  }
  if (std::optional<Value> value = find_built_in(name)) return value;
  if (const FunctionScope* scope = function_scope()) {
    const auto variable = std::ranges::find(scope->variables, name, &Variable::name);
    if (variable != scope->variables.end() && is_trusted(*variable))
      return locate_variable(*variable, *place().module->debug_info(), place().function, storage_);
  }
  if (is_block(name)) return locate_block(name);
  if (const TritonNames* names = triton(); names != nullptr || (!has_variables() && name.starts_with("arg"))) {
    // That includes an argument that the kernel assigns to, as in `x_ptr += row`.
    if (names != nullptr && names->locals.contains(name)) return std::nullopt;
    for (const bool is_by_name : {true, false}) {
      for (const Named& argument : kernel_arguments(is_by_name)) {
        if (argument.name == name) return argument.value;
      }
    }
  }
  if (name == "this") return std::nullopt;
  const std::optional<Value> global = find_global(name);
  // Without -G, a local of that name could hide the constant.
  return global || !has_variables() ? global : find_in_source(name);
}

std::optional<Value> FrameScope::find_dollar(std::string_view name) {
  if (const std::optional<std::int64_t> number = history_number(name, kept_.history.size()))
    return *number >= 1 && *number <= std::ssize(kept_.history) ? std::optional(kept_.history[*number - 1])
                                                                : std::nullopt;
  if (const auto named = kept_.named.find(name); named != kept_.named.end()) return named->second;
  const Type& word = builtin_type("unsigned int");
  if (const std::optional<Register> wanted = register_named(name)) {
    const bool is_predicate =
        wanted->file == Register::File::kPredicate || wanted->file == Register::File::kUniformPredicate;
    return Value{&word, {storage_.place_of(*wanted)}}.part(is_predicate ? builtin_type("bool") : word, 0);
  }
  if (std::ranges::count(kDollarNames, name) == 0) return std::nullopt;
  const Thread& thread = storage_.thread();
  has_named_lane_ = true;
  if (name.ends_with("pc"))
    return Value::of(builtin_type("void").pointer(), raw(name == "$pc" ? storage_.pc() : thread.warp->error_pc));
  return Value::of(word, name == "$lane" ? thread.lane : name == "$warp" ? thread.warp->ref.slot : thread.warp->ref.sm);
}

bool FrameScope::set_dollar(std::string_view name, const Value& value) {
  if (register_named(name) || history_number(name, 0) || std::ranges::count(kDollarNames, name) > 0) return false;
  has_named_lane_ = true;  // An expression with a write is evaluated for each lane, never once for the warp.
  kept_.named[std::string(name)] = value;
  return true;
}

const Type* FrameScope::find_type(std::string_view name) {
  return search_modules([name](ModuleSymbols& module) {
    return module.debug_info() != nullptr ? module.debug_info()->type_named(name) : nullptr;
  });
}

std::string FrameScope::explain_missing(std::string_view name) {
  if (!has_thread_) return std::format("there is no global {}, and no thread is on the GPU now", name);
  if (const TritonNames* names = triton()) return names->explain_missing(name);
  if (has_variables())
    return std::format("there is no {} here; 'info locals' and 'info args' list what there is", name);
  return std::format("{} is unknown, because {}", name, why_locals_are_missing());
}

}  // namespace warpsight
