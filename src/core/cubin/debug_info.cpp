#include "core/cubin/debug_info.h"

#include <algorithm>
#include <ranges>

#include "core/cubin/names.h"

namespace warpsight {
namespace {

using namespace dwarf;

constexpr std::uint32_t kDeepestBlock = 512;

bool covers(const Entry& entry, CodeAddress address) {
  return raw(address) >= entry.number(DW_AT_low_pc) && raw(address) < entry.number(DW_AT_high_pc);
}

}  // namespace

DebugInfo::DebugInfo(const Cubin& cubin)
    : tree_(cubin), types_(tree_), location_lists_(cubin.section(".debug_loc")), registers_(cubin) {
  for (const Entry& entry : tree_.all()) {
    if (entry.tag == DW_TAG_subprogram && entry.number(DW_AT_low_pc) != 0)
      functions_[CodeAddress{entry.number(DW_AT_low_pc)}] = &entry;
    if (entry.tag == DW_TAG_variable && entry.depth == 1) globals_.emplace_back(tree_.name_of(entry), &entry);
  }
}

Variable DebugInfo::variable_of(const Entry& entry) {
  return {tree_.name_of(entry), &types_.type_of(entry),     entry.tag == DW_TAG_formal_parameter,
          space_of(entry),      entry.find(DW_AT_location), tree_.inherited(entry, DW_AT_const_value)};
}

void DebugInfo::enter(const Entry& block, CodeAddress address, std::vector<FunctionScope>& scopes) {
  if (block.tag != DW_TAG_lexical_block) scopes.push_back({{}, &types_.type_of(block)});
  std::vector<Variable> own;
  const Entry* inner = nullptr;
  for (const Entry* child : tree_.children(block)) {
    if (child->tag == DW_TAG_variable || child->tag == DW_TAG_formal_parameter) own.push_back(variable_of(*child));
    if ((child->tag == DW_TAG_lexical_block || child->tag == DW_TAG_inlined_subroutine) && covers(*child, address))
      inner = child;
  }
  scopes.back().variables.insert(scopes.back().variables.begin(), own.begin(), own.end());
  if (inner != nullptr && inner->depth < kDeepestBlock) enter(*inner, address, scopes);
}

const std::vector<FunctionScope>& DebugInfo::scopes_at(CodeAddress address) {
  const auto [known, is_new] = scopes_.try_emplace(address);
  const auto after = functions_.upper_bound(address);
  if (is_new && after != functions_.begin() && covers(*std::prev(after)->second, address))
    enter(*std::prev(after)->second, address, known->second);
  return known->second;
}

std::optional<Variable> DebugInfo::global(std::string_view name) {
  auto found = std::ranges::find_if(globals_, [name](const auto& one) { return one.first == name; });
  if (found == globals_.end())
    found = std::ranges::find_if(globals_, [name](const auto& one) { return is_named(one.first, name); });
  return found != globals_.end() ? std::optional(variable_of(*found->second)) : std::nullopt;
}

std::vector<std::string> DebugInfo::global_names() const {
  const auto names = std::views::keys(globals_);
  return {names.begin(), names.end()};
}

// nvcc leaves the namespaces out of a type's name.
const Type* DebugInfo::type_named(std::string_view name) {
  for (const Entry& entry : tree_.all()) {
    const bool is_type = entry.tag == DW_TAG_structure_type || entry.tag == DW_TAG_class_type ||
                         entry.tag == DW_TAG_union_type || entry.tag == DW_TAG_enumeration_type ||
                         entry.tag == DW_TAG_typedef;
    if (is_type && entry.find(DW_AT_name) != nullptr &&
        (is_named(name, entry.text(DW_AT_name)) || is_named(tree_.name_of(entry), name)))
      return &types_.read(entry);
  }
  return nullptr;
}

std::optional<std::pair<const Type*, std::int64_t>> DebugInfo::enumerator(std::string_view name) {
  for (const Entry& entry : tree_.all()) {
    if (entry.tag != DW_TAG_enumeration_type) continue;
    const Type& type = types_.read(entry);
    for (const Type::Enumerator& one : type.enumerators) {
      if (is_named(one.name, name)) return std::pair(&type, one.value);
    }
  }
  return std::nullopt;
}

ByteView DebugInfo::location_at(const Variable& variable, CodeAddress address) const {
  if (variable.location == nullptr) return {};
  if (variable.location->is_block) return bytes_in(variable.location->text);
  ByteReader list(location_lists_, ".debug_loc");
  for (list.seek(variable.location->number);;) {
    const auto start = list.read<CodeAddress>();
    const auto end = list.read<CodeAddress>();
    if (start == kNoAddress && end == kNoAddress) return {};
    const ByteView expression = list.take(list.read<std::uint16_t>());
    if (address >= start && address < end) return expression;
  }
}

}  // namespace warpsight
