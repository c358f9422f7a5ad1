#include "core/cubin/module_symbols.h"

#include <array>
#include <ranges>

#include "base/failure.h"
#include "base/text.h"
#include "core/cubin/names.h"
#include "core/cubin/triton_code.h"

namespace warpsight {

bool is_library_file(std::string_view path) {
  constexpr std::array<std::string_view, 14> kMarks{
      "-linux/include/", "/cuda/include/", "/include/cccl/",  "/include/c++/",     "/usr/include/",
      "/cub/",           "/thrust/",       "/cuda/std/",      "/include/cutlass/", "/include/cute/",
      "/ATen/",          "/c10/",          "/site-packages/", "/dist-packages/"};
  return std::ranges::any_of(kMarks, [path](std::string_view mark) { return path.find(mark) != std::string::npos; });
}

const ModuleSymbols::Lines& ModuleSymbols::lines() {
  if (lines_) return *lines_;
  Lines& lines = lines_.emplace();
  try {
    lines.fingerprint = cubin_.fingerprint();
    const ByteView strings = cubin_.section(".debug_str");
    lines.table = LineTable(cubin_.section(".debug_line"), strings);
    lines.scopes = read_inline_scopes(cubin_.section(".debug_info"), cubin_.section(".debug_abbrev"), strings);
  } catch (const Failure& failure) {
    damage_ = failure.what();
  }
  return lines;
}

std::vector<SourceLine> ModuleSymbols::chain_at(CodeAddress address) {
  const Lines& known = lines();
  std::vector<SourceLine> chain = known.table.chain_at(address);
  if (chain.size() != 1) return chain;
  for (const InlineScope& scope : std::views::reverse(known.scopes)) {
    if (address < scope.low || address >= scope.high) continue;
    chain.back().inlined_function = scope.function;
    chain.push_back({known.table.file(scope.line_program, scope.call_file), scope.call_line, {}});
  }
  return chain;
}

std::vector<Frame> ModuleSymbols::frames_at(const Function& function, CodeAddress address) {
  std::vector<SourceLine> chain = chain_at(address);
  if (chain.empty()) chain.emplace_back();
  std::vector<Frame> frames;
  for (const SourceLine& step : chain) {
    Frame& frame = frames.emplace_back();
    frame.inlined = &step != &chain.back();
    if (const std::string_view name = frame.inlined ? step.inlined_function : function.mangled_name(); !name.empty()) {
      frame.full_name = demangled_name(name);
      frame.function = fold_templates(*frame.full_name, "");
    }
    if (step.file != nullptr && step.line != 0) {
      frame.file = step.file->path;
      frame.line = step.line;
      if (step.file->size != 0) frame.file_size = step.file->size;
      frame.library = is_library_file(step.file->path);
    }
    frame.module = lines().fingerprint;
    frame.symbol = function.symbol;
    frame.offset = address - function.start;
  }
  return frames;
}

SourceLine ModuleSymbols::ptx_place_at(CodeAddress address) const {
  if (!ptx_lines_) ptx_lines_.emplace(cubin_.section(".nv_debug_line_sass"), ByteView());
  const std::vector<SourceLine> chain = ptx_lines_->chain_at(address);
  return chain.empty() ? SourceLine() : chain.front();
}

std::string ModuleSymbols::ptx_at(CodeAddress address) const {
  const SourceLine place = ptx_place_at(address);
  if (place.line == 0) return {};
  // A linked module has several texts, and then the table names the section as if it were a file.
  ByteReader text(cubin_.section(place.file != nullptr ? place.file->path : ".nv_debug_ptx_txt"), "the PTX text");
  for (std::uint32_t line = 1; line < place.line && !text.at_end(); line++) text.c_string();
  return text.at_end() ? std::string() : std::string(trimmed(text.c_string()));
}

void ModuleSymbols::for_each_row(const std::function<void(CodeAddress, const SourceLine&)>& visit) {
  const Lines& known = lines();
  known.table.for_each_row(visit);
  for (const InlineScope& scope : known.scopes) {
    visit(scope.low, {nullptr, 0, scope.function});
    visit(scope.low, {known.table.file(scope.line_program, scope.call_file), scope.call_line, {}});
  }
}

bool ModuleSymbols::is_triton() const {
  if (!is_triton_) is_triton_ = is_from_triton(cubin_);
  return *is_triton_;
}

const std::optional<std::set<CodeAddress>>& ModuleSymbols::statements_of(const Function& function) {
  const auto [known, is_new] = statements_.try_emplace(function.start);
  if (is_new && is_triton()) known->second = triton_statements(cubin_, lines().table, function);
  return known->second;
}

CodeAddress ModuleSymbols::end_of_prologue(const Function& function) {
  const std::vector<SourceLine> first = lines().table.chain_at(function.start);
  if (!has_debug_info() || first.empty()) return function.start;
  for (CodeAddress at = function.start; function.contains(at); at = at + kInstructionSize) {
    const std::vector<SourceLine> here = lines().table.chain_at(at);
    if (here.empty()) break;
    if (here.front().line != first.front().line || here.front().file != first.front().file) return at;
  }
  // In a function of one line, the body starts at that line's second row.
  CodeAddress second = function.start;
  lines().table.for_each_row([&](CodeAddress at, const SourceLine&) {
    if (second == function.start && function.contains(at)) second = at;
  });
  return second;
}

DebugInfo* ModuleSymbols::debug_info() {
  if (!debug_info_ && has_debug_info()) debug_info_ = std::make_unique<DebugInfo>(cubin_);
  return debug_info_.get();
}

const CallFrames& ModuleSymbols::call_frames() {
  if (!call_frames_) call_frames_.emplace(cubin_.section(".debug_frame"));
  return *call_frames_;
}

}  // namespace warpsight
