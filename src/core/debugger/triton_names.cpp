#include "core/debugger/triton_names.h"

#include <algorithm>
#include <filesystem>

#include "base/descriptor.h"
#include "base/environment.h"
#include "base/text.h"
#include "core/analysis/source_text.h"
#include "core/cubin/triton_code.h"

namespace warpsight {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;

// Empty if either mark is missing.
std::string_view between(std::string_view text, std::string_view before, std::string_view after) {
  const std::size_t start = text.find(before);
  const std::size_t end = start != std::string::npos ? text.find(after, start + before.size()) : start;
  return end != std::string::npos ? text.substr(start + before.size(), end - start - before.size()) : "";
}

// As the IR or PTX spells it. The IR's integers have no sign, and Triton's are signed unless the user says otherwise.
const Type* type_spelt(std::string_view spelling) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 15> kTypes{{{"i1", "bool"},
                                                                                  {"i8", "int8_t"},
                                                                                  {"i16", "short"},
                                                                                  {"i32", "int"},
                                                                                  {"i64", "long"},
                                                                                  {"u8", "int8_t"},
                                                                                  {"u16", "short"},
                                                                                  {"u32", "int"},
                                                                                  {"u64", "long"},
                                                                                  {"f16", "half"},
                                                                                  {"bf16", "bf16"},
                                                                                  {"f32", "float"},
                                                                                  {"f64", "double"},
                                                                                  {"f8E4M3FN", "__nv_fp8_e4m3"},
                                                                                  {"f8E5M2", "__nv_fp8_e5m2"}}};
  if (spelling.starts_with("!tt.ptr<")) {
    const Type* element = type_spelt(between(spelling, "<", ">"));
    return &(element != nullptr ? *element : builtin_type("void")).pointer();
  }
  const auto* known = std::ranges::find(kTypes, spelling, [](const auto& one) { return one.first; });
  return known != kTypes.end() ? &builtin_type(known->second) : nullptr;
}

std::vector<fs::path> caches_of(const std::string& source, std::int32_t pid) {
  const std::string theirs = '\0' + (pid != 0 ? read_text(std::format("/proc/{}/environ", pid)).value_or("") : "");
  std::vector<fs::path> caches;
  for (const auto& [variable, rest] :
       {std::pair("TRITON_CACHE_DIR", ""), {"TRITON_HOME", "/.triton/cache"}, {"HOME", "/.triton/cache"}}) {
    for (const std::string& folder :
         {std::string(between(theirs, '\0' + std::format("{}=", variable), "\0"sv)), environment_variable(variable)}) {
      if (!folder.empty() && std::ranges::count(caches, fs::path(folder + rest)) == 0)
        caches.emplace_back(folder + rest);
    }
  }
  // Inductor keeps a cache for each GPU, beside the folders of the sources that it writes.
  std::error_code missing;
  for (const fs::path& cache : fs::directory_iterator(fs::path(source).parent_path().parent_path() / "triton", missing))
    caches.push_back(cache);
  return caches;
}

// A cache holds every version of a kernel that was ever compiled. The right one has the same PTX.
std::optional<std::string> find_ir(const Cubin& cubin, const std::string& kernel, const std::vector<fs::path>& caches) {
  for (const fs::path& cache : caches) {
    std::error_code missing;
    for (const fs::path& entry : fs::directory_iterator(cache, missing)) {
      const std::optional<std::string> image = read_source(entry / (kernel + ".cubin"));
      if (image && image->find(ptx_text(cubin)) != std::string::npos) return read_source(entry / (kernel + ".ttir"));
    }
  }
  return std::nullopt;
}

// A location is "#loc7", and the IR defines it as a place, as `"acc"(#loc3)`, or as `callsite(#loc5 at #loc6)`.
class Locations {
 public:
  explicit Locations(const std::vector<std::string_view>& lines) {
    for (const std::string_view line : lines) {
      const std::size_t equals = line.find(" = loc(");
      if (line.starts_with("#loc") && equals != std::string::npos)
        defined_[line.substr(0, equals)] = line.substr(equals + 7);
    }
  }

  std::string_view definition(std::string_view location) const {
    const auto found = defined_.find(location);
    return found != defined_.end() ? found->second : "";
  }

  static std::string_view name_in(std::string_view definition) {
    return definition.starts_with('"') && definition.find("\"(") != std::string::npos ? between(definition, "\"", "\"")
                                                                                      : "";
  }

  std::vector<std::string_view> names_at_calls() const {
    std::vector<std::string_view> names;
    for (const auto& [location, text] : defined_) {
      if (!text.starts_with("callsite(")) continue;
      for (const std::string_view part : split(text, "() ")) names.push_back(name_in(definition(part)));
    }
    std::erase(names, "");
    return names;
  }

 private:
  std::map<std::string_view, std::string_view> defined_;
};

}  // namespace

TritonNames TritonNames::of(const Cubin& cubin, const Function& kernel, const std::string& source, std::int32_t pid) {
  TritonNames names;
  const std::string symbol(kernel.symbol);
  // ".param .u64 .ptr .global .align 1 matmul_param_0,"
  for (const std::string_view line : split(between(ptx_text(cubin), ".entry " + symbol + "(", ")"), "\0"sv)) {
    const bool is_pointer = line.find(" .ptr ") != std::string::npos;
    names.arguments.push_back(
        {{}, is_pointer ? &builtin_type("void").pointer() : type_spelt(between(line, ".param .", " "))});
  }
  if (const auto ir =
          symbol.find('/') == std::string::npos ? find_ir(cubin, symbol, caches_of(source, pid)) : std::nullopt)
    names.read_ir(*ir, symbol);
  return names;
}

void TritonNames::read_ir(std::string_view ir, std::string_view kernel) {
  // "%a: !tt.ptr<f16> {tt.divisibility = 16 : i32} loc(...), %n: i32 loc(...)) attributes {...} {"
  const std::vector<std::string_view> declared =
      split(between(ir, std::format("tt.func public @{}(", kernel), "\n"), "%");
  std::vector<Argument> named = arguments;
  std::size_t count = 0;
  for (const std::string_view one : declared) {
    if (one.starts_with(')')) continue;
    if (count == named.size()) return;
    Argument& argument = named[count++];
    const Type* type = type_spelt(between(one, ": ", " "));
    if (type != nullptr && argument.type != nullptr && type->size != argument.type->size) return;
    argument = {std::string(one.substr(0, one.find(':'))), type != nullptr ? type : argument.type};
  }
  for (Argument& rest : std::span(named).subspan(count)) rest.is_hidden = true;
  arguments = std::move(named);
  has_ir = true;

  const std::vector<std::string_view> lines = lines_in(ir);
  const Locations locations(lines);
  const auto note = [this](std::string_view name, Local kind) {
    Local& known = locals[std::string(name)];
    known = std::max(known, kind);
  };
  for (const std::string_view line : lines) {
    const std::size_t last = line.rfind(" loc(#");
    if (last == std::string::npos || !trimmed(line).starts_with('%')) continue;
    const std::string_view name = Locations::name_in(locations.definition(between(line.substr(last), "(", ")")));
    if (!name.empty()) note(name, line.find("tensor<") != std::string::npos ? Local::kBlock : Local::kScalar);
  }
  for (const std::string_view name : locations.names_at_calls()) note(name, Local::kFromHelper);
}

std::string TritonNames::explain_missing(std::string_view name) const {
  if (!has_ir)
    return std::format(
        "{} is unknown, because this kernel is not in Triton's cache here; set TRITON_CACHE_DIR, or use "
        "arg0, arg1 and so on",
        name);
  const auto local = locals.find(name);
  if (local == locals.end())
    return std::format(
        "{} is not among the arguments that 'info args' lists; Triton compiles a constexpr, and an integer "
        "that is 1, into the code",
        name);
  if (const auto argument = std::ranges::find(arguments, name, &Argument::name); argument != arguments.end())
    return std::format("the kernel assigns to {}, so its present value is unknown; arg{} is its value at the launch",
                       name, argument - arguments.begin());
  if (local->second == Local::kScalar)
    return std::format(
        "Triton records where the scalar {} is only if the program runs with LLVM_EXTRACT_DI_LOCAL_VARIABLES=1", name);
  return std::format(
      "{} {}, and Triton does not record which registers hold it; tl.device_print or tl.store can show it", name,
      local->second == Local::kBlock ? "is made from block values" : "passes through a helper");
}

std::optional<std::pair<std::uint32_t, std::uint32_t>> body_of_jit_function(std::string_view source,
                                                                            std::string_view name) {
  const std::vector<std::string_view> lines = lines_in(source);
  const auto indent = [](std::string_view line) { return line.find_first_not_of(" \t"); };
  const std::string start = std::format("def {}(", name);
  for (std::uint32_t at = 1; at < lines.size(); at++) {
    if (!trimmed(lines[at]).starts_with(start) || lines[at - 1].find("jit") == std::string::npos) continue;
    std::uint32_t end = at + 1;
    const auto is_inside = [&](std::string_view line) {
      return indent(line) > indent(lines[at]) || trimmed(line).starts_with('#') || trimmed(line).starts_with(')');
    };
    while (end < lines.size() && is_inside(lines[end])) end++;
    return std::pair(at + 1, end);
  }
  return std::nullopt;
}

}  // namespace warpsight
