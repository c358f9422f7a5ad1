#include "core/debugger/triton_ir.h"

#include <algorithm>

#include "base/numbers.h"
#include "base/text.h"
#include "core/analysis/source_text.h"

namespace warpsight {

static std::string_view name_in(std::string_view definition) {
  return definition.starts_with('"') && contains_any(definition, {"\"("}) ? between(definition, "\"", "\"") : "";
}

std::string_view between(std::string_view text, std::string_view before, std::string_view after) {
  const std::size_t start = text.find(before);
  const std::size_t end = start != std::string::npos ? text.find(after, start + before.size()) : start;
  return end != std::string::npos ? text.substr(start + before.size(), end - start - before.size()) : "";
}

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

TritonIr::TritonIr(std::string_view text) {
  const std::vector<std::string_view> lines = lines_in(text);
  for (const std::string_view line : lines) {
    const std::size_t equals = line.find(" = loc(");
    if (line.starts_with("#loc") && equals != std::string::npos)
      locations_[line.substr(0, equals)] = line.substr(equals + 7);
  }
  for (const std::string_view line : lines) {
    const std::size_t last = line.rfind(" loc(#");
    if (last == std::string::npos || !trimmed(line).starts_with('%')) continue;
    const std::string_view named = definition(between(line.substr(last), "(", ")"));
    if (name_in(named).empty()) continue;
    Step& step = steps_.emplace_back(name_in(named), line.substr(0, last));
    // "kernels.py":24:25)
    const std::vector<std::string_view> place = split(definition(between(named, "\"(", ")")), ":)");
    if (place.size() < 3) continue;
    step.line = parse_number<std::uint32_t>(place[place.size() - 2]).value_or(0);
    step.column = parse_number<std::uint32_t>(place.back()).value_or(0);
  }
}

std::string_view TritonIr::definition(std::string_view location) const {
  const auto found = locations_.find(location);
  return found != locations_.end() ? found->second : "";
}

std::vector<std::string_view> TritonIr::names_at_calls() const {
  std::vector<std::string_view> names;
  for (const auto& [location, text] : locations_) {
    if (!text.starts_with("callsite(")) continue;
    for (const std::string_view part : split(text, "() ")) names.push_back(name_in(definition(part)));
  }
  std::erase(names, "");
  return names;
}

}  // namespace warpsight
