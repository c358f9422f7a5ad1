#include "core/debugger/location.h"

#include <algorithm>
#include <filesystem>
#include <set>
#include <utility>

#include "base/failure.h"
#include "base/numbers.h"
#include "base/text.h"
#include "core/analysis/source_text.h"
#include "core/cubin/machine_code.h"
#include "core/cubin/names.h"
#include "core/debugger/triton_names.h"

namespace warpsight {
namespace {

using Kind = Location::Kind;

// A line without code stands for the next that has some, but not for one in a far-off function.
constexpr std::uint32_t kFarthestLine = 8;

std::string without_spaces(std::string_view text) {
  std::string rest(text);
  std::erase(rest, ' ');
  return rest;
}

// The last name in it, which a mangled name holds as it is.
std::string core_of(std::string_view function) {
  const std::string folded = fold_templates(function.substr(0, function.find('(')), "");
  const std::string last = folded.substr(folded.rfind(':') + 1);
  return last.starts_with("operator") || last.starts_with('~') ? "" : last;
}

class FunctionMatcher {
 public:
  explicit FunctionMatcher(std::string_view wanted) : wanted_(without_spaces(wanted)), core_(core_of(wanted)) {}

  bool operator()(std::string_view symbol) const {
    if (symbol.empty() || symbol.find(core_) == std::string_view::npos) return false;
    const std::string name = without_spaces(demangled_name(symbol));
    const std::string parameters = join(parameter_types(symbol), ",", without_spaces);
    const std::array spellings{std::string(symbol), name, fold_templates(name, ""), name + "(" + parameters + ")"};
    return std::ranges::any_of(spellings, [this](const std::string& spelling) { return is_named(spelling, wanted_); });
  }

 private:
  std::string wanted_;
  std::string core_;
};

bool is_in_file(const SourceFile& file, const Location& location) {
  return is_file(file.path, location.name) && (!location.accepts_file || location.accepts_file(file));
}

std::optional<std::uint32_t> line_with_code(const ModuleSymbols& symbols, const Location& location) {
  std::optional<std::uint32_t> nearest;
  LineTable::for_each_line(symbols.cubin().section(".debug_line"), [&](const SourceFile& file, std::uint32_t line) {
    if (line - location.number <= kFarthestLine && line < nearest.value_or(~0U) && is_in_file(file, location))
      nearest = line;
  });
  return nearest;
}

bool has_branch_between(const Cubin& cubin, const Function& function, CodeAddress from, CodeAddress to) {
  const MachineCode code(cubin.code_of(function), 0);
  for (std::uint64_t offset = from - function.start; offset < to - function.start; offset += kInstructionSize) {
    if (code.branch_target(offset)) return true;
  }
  return false;
}

using Found = std::map<CodeAddress, std::size_t>;  // With the number of frames inside the one that matched.

// The caller tests their lines again.
void keep_statements(ModuleSymbols& symbols, std::set<CodeAddress>& candidates) {
  for (const Function& function : symbols.cubin().functions()) {
    const std::optional<std::set<CodeAddress>>& statements = symbols.statements_of(function);
    if (!statements) continue;
    std::erase_if(candidates, [&function](CodeAddress address) { return function.contains(address); });
    candidates.insert(statements->begin(), statements->end());
  }
}

// The first row that matches in each copy of the code. An optimiser also copies within a function, as when it unrolls.
template <typename Matches>
void add_first_rows(ModuleSymbols& symbols, Matches matches, Found& found) {
  std::set<CodeAddress> candidates;
  symbols.for_each_row([&](CodeAddress address, const SourceLine& row) {
    if (matches(row)) candidates.insert(address);
  });
  if (symbols.is_triton() && !candidates.empty()) keep_statements(symbols, candidates);
  std::map<std::pair<const Function*, std::vector<std::uint32_t>>, CodeAddress> last_of_copy;
  for (const CodeAddress address : candidates) {
    const Function* function = symbols.cubin().function_at(address);
    const std::vector<SourceLine> chain = symbols.chain_at(address);
    const auto step = std::ranges::find_if(chain, matches);
    if (function == nullptr || step == chain.end()) continue;
    std::vector<std::uint32_t> call_lines;
    std::transform(step + 1, chain.end(), std::back_inserter(call_lines),
                   [](const SourceLine& caller) { return caller.line; });
    const auto [last, is_new] = last_of_copy.try_emplace({function, call_lines}, address);
    const CodeAddress before = std::exchange(last->second, address);
    // Each of Triton's statements is a run of its line, and a helper begins anew wherever its first line does.
    const bool is_another_copy =
        !is_new && (symbols.statements_of(*function)
                        ? step->line == symbols.chain_at(found.begin()->first).front().line
                        : !symbols.has_debug_info() && has_branch_between(symbols.cubin(), *function, before, address));
    if (!is_new && !is_another_copy) continue;
    if (address == function->start && chain.size() == 1 && !symbols.is_triton()) {
      found[symbols.end_of_prologue(*function)] = 0;
    } else {
      found[address] = step - chain.begin();
    }
  }
}

// Triton inlines a helper without a trace of its name, so only the source says which lines are its own.
void add_triton_helper(ModuleSymbols& symbols, const std::string& name, Found& found) {
  std::map<const SourceFile*, std::optional<std::pair<std::uint32_t, std::uint32_t>>> bodies;
  const auto is_inside = [&](const SourceLine& row) {
    const auto [body, is_new] = bodies.try_emplace(row.file);
    if (is_new && row.file != nullptr)
      body->second = body_of_jit_function(read_source(row.file->path).value_or(""), name);
    return body->second && row.line >= body->second->first && row.line <= body->second->second;
  };
  add_first_rows(symbols, is_inside, found);
}

Found find_addresses(ModuleSymbols& symbols, const Location& location) {
  Found found;
  if (location.kind == Kind::kAddress && symbols.cubin().function_at(CodeAddress{location.number}) != nullptr)
    found[CodeAddress{location.number}] = 0;
  if (location.kind == Kind::kLine) {
    const auto at_line = [&location](std::uint64_t line) {
      return [&location, line](const SourceLine& row) {
        return row.line == line && row.file != nullptr && is_in_file(*row.file, location);
      };
    };
    add_first_rows(symbols, at_line(location.number), found);
    if (const auto line = found.empty() ? line_with_code(symbols, location) : std::nullopt)
      add_first_rows(symbols, at_line(*line), found);
  }
  if (location.kind != Kind::kFunction && location.kind != Kind::kLaunch) return found;
  const FunctionMatcher is_wanted(location.name);
  for (const Function& function : symbols.cubin().functions()) {
    if (location.kind == Kind::kLaunch && !function.is_kernel) continue;
    if (!location.name.empty() && !is_wanted(function.mangled_name())) continue;
    const CodeAddress body = symbols.end_of_prologue(function);
    found[body] = std::max<std::size_t>(symbols.chain_at(body).size(), 1) - 1;
  }
  if (symbols.is_triton()) {
    if (location.kind == Kind::kFunction && found.empty()) add_triton_helper(symbols, location.name, found);
    return found;
  }
  std::map<std::string_view, bool> verdicts;
  const auto is_inlined_copy = [&](const SourceLine& row) {
    const auto [verdict, is_new] = verdicts.try_emplace(row.inlined_function);
    if (is_new) verdict->second = is_wanted(row.inlined_function);
    return verdict->second;
  };
  if (location.kind == Kind::kFunction) add_first_rows(symbols, is_inlined_copy, found);
  return found;
}

}  // namespace

bool is_file(std::string_view path, std::string_view wanted) {
  return path == wanted || (path.ends_with(wanted) && path[path.size() - wanted.size() - 1] == '/');
}

Location Location::parse(std::string_view text, const std::optional<std::string>& current_file) {
  text = trimmed(text);
  if (text.size() > 1 && (text.front() == '\'' || text.front() == '"') && text.back() == text.front())
    text = text.substr(1, text.size() - 2);
  if (text.empty()) fail("a place is missing: give FILE:LINE, LINE, FUNCTION or *ADDRESS");
  const std::size_t colon = text.rfind(':');
  const bool has_file = colon != std::string_view::npos && colon > 0 && text[colon - 1] != ':';
  const std::string_view last = trimmed(text.substr(has_file ? colon + 1 : 0));
  if (last.empty()) fail("a line or a function is missing after the colon");
  if (last.find_first_not_of("0123456789") != std::string_view::npos) return {Kind::kFunction, std::string(last)};
  const auto line = leading_number<std::uint32_t>(last);
  if (line == 0) fail("there is no line {}", last);
  if (!has_file && !current_file) fail("there is no current file yet: write it as FILE:{}", line);
  return {Kind::kLine,
          has_file ? std::filesystem::path(text.substr(0, colon)).lexically_normal().string() : *current_file, line};
}

std::string Location::text() const {
  switch (kind) {
    case Kind::kLine: return std::format("{}:{}", name, number);
    case Kind::kAddress: return std::format("*{:#x}", number);
    case Kind::kLaunch: return name.empty() ? "any launch" : "a launch of " + name;
    case Kind::kApiError: return "a failing CUDA call";
    case Kind::kNan: return "a new NaN";
    default: return name;
  }
}

bool may_hold(const ModuleSymbols& module, const Location& location) {
  const auto has = [&module](std::string_view section, const std::string& text) {
    return as_text(module.cubin().section(section)).find(text) != std::string_view::npos;
  };
  if (location.kind == Kind::kLine) return has(".debug_line", std::filesystem::path(location.name).filename());
  const std::string core = core_of(location.name);
  return !location.is_on_host() &&
         (module.is_triton() || has(".strtab", core) || has(".debug_str", core) || has(".debug_info", core));
}

CodeAddress plantable(const Cubin& cubin, const Function& function, CodeAddress address) {
  const bool follows_trap =
      address > function.start &&
      MachineCode(cubin.code_of(function), 0).flow_at(address - function.start - kInstructionSize) ==
          MachineCode::Flow::kTrapping;
  return follows_trap ? address + kInstructionSize : address;
}

std::vector<Site> find_sites(ModuleSymbols& symbols, DeviceId device, const Location& location) {
  std::vector<Site> sites;
  for (const auto& [wanted, inlined] : find_addresses(symbols, location)) {
    const Function& function = *symbols.cubin().function_at(wanted);
    const CodeAddress address = plantable(symbols.cubin(), function, wanted);
    const std::vector<Frame> frames = symbols.frames_at(function, address);
    const std::size_t level = std::min(inlined, frames.size() - 1);
    sites.push_back({{device, address}, level, frames[level]});
  }
  return sites;
}

}  // namespace warpsight
