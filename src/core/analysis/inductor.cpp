#include "core/analysis/inductor.h"

#include <algorithm>
#include <ranges>

#include "base/text.h"
#include "core/analysis/source_text.h"
#include "core/model/host_frames.h"

namespace warpsight {
namespace {

using SourceLines = std::vector<std::string_view>;

// "# Topologically Sorted Source Nodes: [scaled, routed], Original ATen: [aten.mul, aten.index]" stands above the
// launch.
std::string_view comment_above(const SourceLines& lines, std::size_t number) {
  constexpr std::size_t kFarthest = 8;
  for (std::size_t at = std::min(number, lines.size()); at > 0 && at + kFarthest > number; at--) {
    if (lines[at - 1].find("Source Nodes: [") != std::string_view::npos) return trimmed(lines[at - 1]);
  }
  return {};
}

// The kernel's definition repeats that comment, and goes on with lines such as "#   routed => index".
std::vector<std::string_view> values_that_index(const SourceLines& lines, std::string_view comment) {
  std::vector<std::string_view> names;
  for (auto line = std::ranges::find(lines, comment); line != lines.end() && line->starts_with('#'); ++line) {
    const std::vector<std::string_view> words = split(*line, " ");
    if (words.size() > 3 && words[2] == "=>" &&
        contains_any(line->substr(line->find("=>")), {"index", "embedding", "gather", "scatter"}))
      names.push_back(words[1]);
  }
  return names;
}

// Dynamo numbers the later values of one variable: x, x_1, x_2.
std::string_view variable_of(std::string_view name) {
  const std::size_t last = name.find_last_not_of("0123456789");
  return last != std::string_view::npos && last + 1 < name.size() && name[last] == '_' ? name.substr(0, last) : name;
}

bool assigns(std::string_view line, std::string_view variable) {
  const std::vector<std::string_view> words = split(line.substr(0, line.find('=')), " \t");
  return words.size() == 1 && words.front() == variable && line.find('=') != std::string_view::npos &&
         !trimmed(line).ends_with(',');  // A keyword argument.
}

std::string function_around(const SourceLines& lines, std::size_t index) {
  for (std::size_t at = index + 1; at-- > 0;) {
    const std::vector<std::string_view> words = split(lines[at], " \t(");
    if (words.size() > 1 && words.front() == "def") return std::string(words[1]);
  }
  return "<module>";
}

// The only line of the file that gives the variable a value.
std::optional<HostFrame> assignment_in(const HostFrame& frame, std::string_view variable) {
  const std::optional<std::string> text = frame.file ? read_source(*frame.file) : std::nullopt;
  if (!text || text->size() != frame.file_size) return std::nullopt;
  const SourceLines lines = lines_in(*text);
  const auto is_it = [variable](std::string_view line) { return assigns(line, variable); };
  if (std::ranges::count_if(lines, is_it) != 1) return std::nullopt;
  const std::size_t index = std::ranges::find_if(lines, is_it) - lines.begin();
  HostFrame found = frame;
  found.function = function_around(lines, index);
  found.line = static_cast<std::uint32_t>(index + 1);
  found.library = false;
  return found;
}

}  // namespace

void add_compiled_from(LaunchSite& site) {
  const auto generated = std::ranges::find_if(
      site.frames, [](const HostFrame& frame) { return is_inductor_file(frame.file.value_or("")); });
  const auto text = generated != site.frames.end() ? read_source(generated->file.value_or("")) : std::nullopt;
  if (!text) return;
  const SourceLines lines = lines_in(*text);
  const std::string_view comment = comment_above(lines, generated->line.value_or(0));
  const std::vector<std::string_view> parts = split(comment, "[]");
  if (parts.size() < 2 || parts[1].starts_with(',')) return;
  const std::vector<std::string_view> all = split(parts[1], ", ");
  site.compiled_values.assign(all.begin(), all.end());
  // Of the operators that were fused, one that indexes is the likeliest to fail.
  std::vector<std::string_view> suspects = values_that_index(lines, comment);
  if (suspects.empty()) suspects = all;
  for (const std::string_view name : std::views::take(suspects, 8)) {
    for (const HostFrame& frame : std::ranges::subrange(generated, site.frames.end())) {
      if (is_inductor_file(frame.file.value_or("")) || contains_any(frame.file.value_or(""), {"-packages/torch/"}))
        continue;
      site.compiled_from = assignment_in(frame, variable_of(name));
      if (site.compiled_from) return;
    }
  }
}

}  // namespace warpsight
