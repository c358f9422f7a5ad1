#include "symbols/inline_scopes.h"

#include <map>
#include <unordered_map>

#include "base/byte_reader.h"

namespace warpsight {
namespace {

enum Tag : std::uint8_t { kCompileUnit = 0x11, kInlinedSubroutine = 0x1d, kSubprogram = 0x2e };

enum Attribute : std::uint16_t {
  kName = 0x03,
  kStatementList = 0x10,
  kLowPc = 0x11,
  kHighPc = 0x12,
  kAbstractOrigin = 0x31,
  kCallFile = 0x58,
  kCallLine = 0x59,
  kLinkageName = 0x2007,
};

enum Form : std::uint8_t {
  kAddress = 0x01,
  kBlock2 = 0x03,
  kBlock4,
  kData2,
  kData4,
  kData8,
  kString,
  kBlock,
  kBlock1,
  kData1,
  kFlag,
  kSignedData,
  kStringOffset,
  kUnsignedData,
  kSectionReference,
  kReference1,
  kReference2,
  kReference4,
  kReference8,
  kUnsignedReference,
};

struct Abbreviation {
  std::uint64_t tag = 0;
  std::vector<std::pair<std::uint64_t, std::uint64_t>> attributes_and_forms;
};
using Abbreviations = std::unordered_map<std::uint64_t, Abbreviation>;

Abbreviations read_abbreviations(ByteReader reader) {
  Abbreviations all;
  for (std::uint64_t code = 0; (code = reader.uleb()) != 0;) {
    Abbreviation entry{reader.uleb(), {}};
    reader.take(1);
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

struct Value {
  std::uint64_t number = 0;  // A reference counts from the start of the section.
  std::string_view text;
};

Value read_value(ByteReader& reader, std::uint64_t form, std::uint64_t unit_start, ByteView strings) {
  switch (form) {
    case kData1:
    case kFlag: return {reader.read<std::uint8_t>(), {}};
    case kData2: return {reader.read<std::uint16_t>(), {}};
    case kData4: return {reader.read<std::uint32_t>(), {}};
    case kAddress:
    case kSectionReference:
    case kData8: return {reader.read<std::uint64_t>(), {}};
    case kSignedData:
    case kUnsignedData: return {reader.uleb(), {}};
    case kReference1: return {unit_start + reader.read<std::uint8_t>(), {}};
    case kReference2: return {unit_start + reader.read<std::uint16_t>(), {}};
    case kReference4: return {unit_start + reader.read<std::uint32_t>(), {}};
    case kReference8: return {unit_start + reader.read<std::uint64_t>(), {}};
    case kUnsignedReference: return {unit_start + reader.uleb(), {}};
    case kString: return {0, reader.c_string()};
    case kStringOffset: return {0, string_at(strings, reader.read<std::uint32_t>(), ".debug_str")};
    case kBlock1: return {0, as_text(reader.take(reader.read<std::uint8_t>()))};
    case kBlock2: return {0, as_text(reader.take(reader.read<std::uint16_t>()))};
    case kBlock4: return {0, as_text(reader.take(reader.read<std::uint32_t>()))};
    case kBlock: return {0, as_text(reader.take(reader.uleb()))};
    default: reader.damaged("an attribute has a form that DWARF 2 does not have");
  }
}

// The attributes of one DIE that matter here.
struct Entry {
  InlineScope scope;
  std::string_view name;
  std::string_view linkage_name;
  std::uint64_t origin = 0;

  void set(std::uint64_t attribute, const Value& value) {
    switch (attribute) {
      case kName: name = value.text; break;
      case kLinkageName: linkage_name = value.text; break;
      case kStatementList: scope.line_program = value.number; break;
      case kLowPc: scope.low = CodeAddress{value.number}; break;
      case kHighPc: scope.high = CodeAddress{value.number}; break;
      case kAbstractOrigin: origin = value.number; break;
      case kCallFile: scope.call_file = value.number; break;
      case kCallLine: scope.call_line = static_cast<std::uint32_t>(value.number); break;
      default: break;
    }
  }
};

}  // namespace

std::vector<InlineScope> read_inline_scopes(ByteView info, ByteView abbreviations, ByteView strings) {
  std::vector<Entry> inlined;
  std::unordered_map<std::uint64_t, std::string_view> function_names;
  std::map<std::uint32_t, Abbreviations> tables;
  for (ByteReader reader(info, ".debug_info"); !reader.at_end();) {
    const std::uint64_t unit_start = reader.offset();
    const std::uint64_t unit_end = unit_start + 4 + reader.read<std::uint32_t>();
    reader.take(2);
    const auto [table, is_new] = tables.try_emplace(reader.read<std::uint32_t>());
    if (is_new) table->second = read_abbreviations(ByteReader(abbreviations, ".debug_abbrev").seek(table->first));
    reader.take(1);
    std::uint64_t line_program = 0;
    while (reader.offset() < unit_end) {
      const std::uint64_t offset = reader.offset();
      const std::uint64_t code = reader.uleb();
      if (code == 0) continue;
      const auto shape = table->second.find(code);
      if (shape == table->second.end()) reader.damaged("an entry has no abbreviation");
      Entry entry;
      entry.scope.line_program = line_program;
      for (const auto& [attribute, form] : shape->second.attributes_and_forms) {
        entry.set(attribute, read_value(reader, form, unit_start, strings));
      }
      const std::uint64_t tag = shape->second.tag;
      if (tag == kCompileUnit) line_program = entry.scope.line_program;
      if (tag == kSubprogram) function_names[offset] = entry.linkage_name.empty() ? entry.name : entry.linkage_name;
      if (tag == kInlinedSubroutine) inlined.push_back(entry);
    }
  }
  std::vector<InlineScope> scopes;
  for (Entry& entry : inlined) {
    entry.scope.function = function_names[entry.origin];
    scopes.push_back(entry.scope);
  }
  return scopes;
}

}  // namespace warpsight
