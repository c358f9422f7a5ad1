#include "core/cubin/dwarf_entries.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "base/byte_reader.h"

namespace warpsight::dwarf {
namespace {

struct Abbreviation {
  std::uint64_t tag = 0;
  bool has_children = false;
  std::vector<std::pair<std::uint64_t, std::uint64_t>> attributes_and_forms;
};
using Abbreviations = std::unordered_map<std::uint64_t, Abbreviation>;

Abbreviations read_abbreviations(ByteReader reader) {
  Abbreviations all;
  for (std::uint64_t code = 0; (code = reader.uleb()) != 0;) {
    Abbreviation entry{reader.uleb(), reader.read<std::uint8_t>() != 0, {}};
    while (true) {
      const std::uint64_t attribute = reader.uleb();
      const std::uint64_t form = reader.uleb();
      if (attribute == 0) break;
      entry.attributes_and_forms.emplace_back(attribute, form);
    }
    all[code] = std::move(entry);
  }
  return all;
}

Value read_value(ByteReader& reader, std::uint64_t form, std::uint64_t unit_start, ByteView strings) {
  switch (form) {
    case DW_FORM_data1:
    case DW_FORM_flag: return {reader.read<std::uint8_t>(), {}};
    case DW_FORM_data2: return {reader.read<std::uint16_t>(), {}};
    case DW_FORM_data4: return {reader.read<std::uint32_t>(), {}};
    case DW_FORM_addr:
    case DW_FORM_ref_addr:
    case DW_FORM_data8: return {reader.read<std::uint64_t>(), {}};
    case DW_FORM_sdata: return {static_cast<std::uint64_t>(reader.sleb()), {}};
    case DW_FORM_udata: return {reader.uleb(), {}};
    case DW_FORM_ref1: return {unit_start + reader.read<std::uint8_t>(), {}};
    case DW_FORM_ref2: return {unit_start + reader.read<std::uint16_t>(), {}};
    case DW_FORM_ref4: return {unit_start + reader.read<std::uint32_t>(), {}};
    case DW_FORM_ref8: return {unit_start + reader.read<std::uint64_t>(), {}};
    case DW_FORM_ref_udata: return {unit_start + reader.uleb(), {}};
    case DW_FORM_string: return {0, reader.c_string()};
    case DW_FORM_strp: return {0, string_at(strings, reader.read<std::uint32_t>(), ".debug_str")};
    case DW_FORM_block1: return {0, as_text(reader.take(reader.read<std::uint8_t>())), true};
    case DW_FORM_block2: return {0, as_text(reader.take(reader.read<std::uint16_t>())), true};
    case DW_FORM_block4: return {0, as_text(reader.take(reader.read<std::uint32_t>())), true};
    case DW_FORM_block: return {0, as_text(reader.take(reader.uleb())), true};
    default: reader.damaged("an attribute has a form that DWARF 2 does not have");
  }
}

}  // namespace

const Value* Entry::find(Attribute attribute) const {
  const auto found = std::ranges::find(attributes, attribute, &std::pair<std::uint64_t, Value>::first);
  return found != attributes.end() ? &found->second : nullptr;
}

std::uint64_t Entry::number(Attribute attribute) const {
  return find(attribute) != nullptr ? find(attribute)->number : 0;
}
std::string_view Entry::text(Attribute attribute) const {
  return find(attribute) != nullptr ? find(attribute)->text : "";
}

void for_each_entry(ByteView info, ByteView abbreviations, ByteView strings,
                    const std::function<void(const Entry&)>& visit) {
  std::map<std::uint32_t, Abbreviations> tables;
  Entry entry;
  for (ByteReader reader(info, ".debug_info"); !reader.at_end();) {
    const std::uint64_t unit_start = reader.offset();
    const std::uint64_t unit_end = unit_start + 4 + reader.read<std::uint32_t>();
    reader.take(2);
    const auto [table, is_new] = tables.try_emplace(reader.read<std::uint32_t>());
    if (is_new) table->second = read_abbreviations(ByteReader(abbreviations, ".debug_abbrev").seek(table->first));
    reader.take(1);
    for (entry.depth = 0; reader.offset() < unit_end;) {
      entry.offset = reader.offset();
      const std::uint64_t code = reader.uleb();
      if (code == 0) {
        entry.depth -= entry.depth > 0 ? 1 : 0;
        continue;
      }
      const auto shape = table->second.find(code);
      if (shape == table->second.end()) reader.damaged("an entry has no abbreviation");
      entry.tag = shape->second.tag;
      entry.attributes.clear();
      for (const auto& [attribute, form] : shape->second.attributes_and_forms)
        entry.attributes.emplace_back(attribute, read_value(reader, form, unit_start, strings));
      visit(entry);
      entry.depth += shape->second.has_children ? 1 : 0;
    }
  }
}

}  // namespace warpsight::dwarf
