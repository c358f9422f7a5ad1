#include "core/debugger/triton_names.h"

#include <algorithm>
#include <filesystem>

#include "base/descriptor.h"
#include "base/environment.h"
#include "base/text.h"
#include "core/analysis/source_text.h"
#include "core/cubin/triton_code.h"
#include "core/debugger/triton_ir.h"

namespace warpsight {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;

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
std::optional<fs::path> find_entry(const Cubin& cubin, const std::string& kernel, const std::vector<fs::path>& caches) {
  for (const fs::path& cache : caches) {
    std::error_code missing;
    for (const fs::path& entry : fs::directory_iterator(cache, missing)) {
      const std::optional<std::string> image = read_source(entry / (kernel + ".cubin"));
      if (image && image->find(ptx_text(cubin)) != std::string::npos) return entry;
    }
  }
  return std::nullopt;
}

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
  const auto entry = contains_any(symbol, {"/"}) ? std::nullopt : find_entry(cubin, symbol, caches_of(source, pid));
  if (!entry) return names;
  const auto cached = [&](const char* suffix) { return read_source(*entry / (symbol + suffix)).value_or(""); };
  const std::string ir = cached(".ttir");
  if (!ir.empty()) names.read_ir(ir, symbol);
  if (names.has_ir && !cubin.section(".nv_debug_info_reg_sass").empty())
    names.blocks = std::make_shared<TritonBlocks>(
        TritonBlocks::Texts{read_source(source).value_or(""), cached(".source"), ir, cached(".ptx")});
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

  const TritonIr parsed(ir);
  const auto note = [this](std::string_view name, Local kind) {
    Local& known = locals[std::string(name)];
    known = std::max(known, kind);
  };
  for (const TritonIr::Step& step : parsed.steps())
    note(step.name, step.gives_block() ? Local::kBlock : Local::kScalar);
  for (const std::string_view name : parsed.names_at_calls()) note(name, Local::kFromHelper);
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
  if (blocks == nullptr) return std::format("{} is unknown, because {}", name, kHasNoPlaces);
  return std::format("{} {}, so Triton does not record where it is; tl.device_print can show it", name,
                     local->second == Local::kScalar ? "is computed in several steps" : "comes from a helper");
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
