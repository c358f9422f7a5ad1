#include "os/symbolize/dwarf_units.h"

namespace warpsight::host_dwarf {
namespace {

enum Form : std::uint8_t {
  kAddr = 0x01,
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
  kSdata,
  kStrp,
  kUdata,
  kRefAddr,
  kRef1,
  kRef2,
  kRef4,
  kRef8,
  kRefUdata,
  kIndirect,
  kSecOffset,
  kExprloc,
  kFlagPresent,
  kStrx,
  kAddrx,
  kRefSup4,
  kStrpSup,
  kData16,
  kLineStrp,
  kRefSig8,
  kImplicitConst,
  kLoclistx,
  kRnglistx,
  kRefSup8,
  kStrx1,
  kStrx2,
  kStrx3,
  kStrx4,
  kAddrx1,
  kAddrx2,
  kAddrx3,
  kAddrx4,
};
constexpr std::uint64_t kGnuRefAlt = 0x1f20;
constexpr std::uint64_t kGnuStrpAlt = 0x1f21;

constexpr std::string_view kName = "the host's debug information";

Value* field_of(Entry& entry, std::uint64_t attribute) {
  switch (attribute) {
    case 0x03: return &entry.name;
    case 0x10: return &entry.line_program;
    case 0x11: return &entry.low_pc;
    case 0x12: return &entry.high_pc;
    case 0x1b: return &entry.folder;
    case 0x31:  // An abstract origin, or a specification.
    case 0x47: return &entry.origin;
    case 0x55: return &entry.ranges;
    case 0x58: return &entry.call_file;
    case 0x59: return &entry.call_line;
    case 0x6e:
    case 0x2007: return &entry.linkage_name;
    case 0x72: return &entry.str_offsets_base;
    case 0x73: return &entry.addr_base;
    case 0x74: return &entry.rnglists_base;
    default: return nullptr;
  }
}

bool is_address_index(std::uint64_t form) { return form == kAddrx || (form >= kAddrx1 && form <= kAddrx4); }

template <typename T>
T item_at(ByteView table, const Value& base, std::uint64_t index) {
  return ByteReader(table, kName).seek(base.number + (index * sizeof(T))).read<T>();
}

}  // namespace

Unit::Unit(const Sections& sections, std::uint64_t offset) : sections_(sections), start_(offset) {
  ByteReader reader(sections.info, kName);
  const auto length = reader.seek(offset).read<std::uint32_t>();
  if (length > reader.remaining()) reader.damaged("a unit is too long");
  end_ = reader.offset() + length;
  version_ = reader.read<std::uint16_t>();
  constexpr std::uint8_t kCompilationUnit = 1;
  if (version_ >= 5 && (reader.read<std::uint16_t>() & 0xff) != kCompilationUnit) return;
  next_abbreviation_ = reader.read<std::uint32_t>();
  if (version_ < 5) reader.take(1);
  root_ = read_entry(reader);
  first_child_ = reader.offset();
}

ByteReader Unit::reader_at(std::uint64_t offset) const {
  return ByteReader(sections_.info.first(end_), kName).seek(offset);
}

const Unit::Abbreviation& Unit::abbreviation(std::uint64_t code) const {
  if (const auto known = abbreviations_.find(code); known != abbreviations_.end()) return known->second;
  ByteReader reader(sections_.abbrev, kName);
  reader.seek(next_abbreviation_);
  while (true) {
    const std::uint64_t own_code = reader.uleb();
    if (own_code == 0) reader.damaged("an abbreviation is missing");
    Abbreviation& read = abbreviations_[own_code] = {reader.uleb(), {}};
    reader.take(1);
    for (Attribute one{}; (one = {reader.uleb(), reader.uleb(), 0}).form != 0;) {
      if (one.form == kImplicitConst) one.constant = reader.sleb();
      read.attributes.push_back(one);
    }
    next_abbreviation_ = reader.offset();
    if (own_code == code) return read;
  }
}

Value Unit::read_value(ByteReader& reader, std::uint64_t form) const {
  if (form == kIndirect) form = reader.uleb();
  const auto fixed = [&](std::uint64_t size) { return Value{form, reader.read_versioned<std::uint64_t>(size), {}}; };
  switch (form) {
    case kFlagPresent:
    case kImplicitConst: return fixed(0);
    case kData1:
    case kFlag:
    case kRef1:
    case kStrx1:
    case kAddrx1: return fixed(1);
    case kData2:
    case kRef2:
    case kStrx2:
    case kAddrx2: return fixed(2);
    case kStrx3:
    case kAddrx3: return fixed(3);
    case kData4:
    case kRef4:
    case kStrx4:
    case kAddrx4:
    case kStrp:
    case kLineStrp:
    case kSecOffset:
    case kRefSup4:
    case kStrpSup:
    case kGnuRefAlt:
    case kGnuStrpAlt: return fixed(4);
    case kRefAddr: return fixed(version_ == 2 ? 8 : 4);
    case kAddr:
    case kData8:
    case kRef8:
    case kRefSig8:
    case kRefSup8: return fixed(8);
    case kData16: return fixed(16);
    case kUdata:
    case kRefUdata:
    case kStrx:
    case kAddrx:
    case kLoclistx:
    case kRnglistx: return {form, reader.uleb(), {}};
    case kSdata: return {form, static_cast<std::uint64_t>(reader.sleb()), {}};
    case kString: return {form, 0, reader.c_string()};
    case kBlock1: return fixed(reader.read<std::uint8_t>());
    case kBlock2: return fixed(reader.read<std::uint16_t>());
    case kBlock4: return fixed(reader.read<std::uint32_t>());
    case kBlock:
    case kExprloc: return fixed(reader.uleb());
    default: reader.damaged("an attribute has an unknown form");
  }
}

Entry Unit::read_entry(ByteReader& reader) const {
  Entry entry;
  const std::uint64_t code = reader.uleb();
  if (code == 0) return entry;
  const Abbreviation& shape = abbreviation(code);
  entry.tag = shape.tag;
  for (const Attribute& attribute : shape.attributes) {
    Value value = read_value(reader, attribute.form);
    if (attribute.form == kImplicitConst) value.number = attribute.constant;
    if (Value* field = field_of(entry, attribute.name)) *field = value;
  }
  return entry;
}

std::string_view Unit::text_of(const Value& value) const {
  if (value.form == kStrp) return string_at(sections_.str, value.number, kName);
  if (value.form == kLineStrp) return string_at(sections_.line_str, value.number, kName);
  if (value.form != kStrx && (value.form < kStrx1 || value.form > kStrx4)) return value.text;
  return string_at(sections_.str, item_at<std::uint32_t>(sections_.str_offsets, root_.str_offsets_base, value.number),
                   kName);
}

std::uint64_t Unit::indexed_address(std::uint64_t index) const {
  return item_at<std::uint64_t>(sections_.addr, root_.addr_base, index);
}

std::uint64_t Unit::address_of(const Value& value) const {
  return is_address_index(value.form) ? indexed_address(value.number) : value.number;
}

std::vector<std::pair<std::uint64_t, std::uint64_t>> Unit::ranges_of(const Entry& entry) const {
  std::vector<std::pair<std::uint64_t, std::uint64_t>> ranges;
  // The linker leaves the code that it has dropped at address 0 or 1.
  const auto add = [&ranges](std::uint64_t low, std::uint64_t high) {
    if (low > 1) ranges.emplace_back(low, high);
  };
  if (entry.high_pc) {
    const std::uint64_t low = address_of(entry.low_pc);
    const bool is_address = entry.high_pc.form == kAddr || is_address_index(entry.high_pc.form);
    add(low, is_address ? address_of(entry.high_pc) : low + entry.high_pc.number);
  }
  if (!entry.ranges) return ranges;
  std::uint64_t base = address_of(root_.low_pc);
  std::uint64_t offset = entry.ranges.number;
  if (entry.ranges.form == kRnglistx)
    offset = root_.rnglists_base.number + item_at<std::uint32_t>(sections_.rnglists, root_.rnglists_base, offset);
  ByteReader list = ByteReader(version_ >= 5 ? sections_.rnglists : sections_.ranges, kName).seek(offset);
  while (version_ < 5) {
    const auto low = list.read<std::uint64_t>();
    const auto high = list.read<std::uint64_t>();
    if (low == 0 && high == 0) return ranges;
    if (low == ~std::uint64_t{0}) {
      base = high;
    } else {
      add(base + low, base + high);
    }
  }
  enum Kind : std::uint8_t { kEnd, kBaseIndex, kIndexes, kIndexLength, kOffsets, kBase, kAddresses, kAddressLength };
  bool is_dropped = false;
  for (std::uint8_t kind = 0; (kind = list.read<std::uint8_t>()) != kEnd;) {
    const auto next = [&] {
      return kind >= kBase      ? list.read<std::uint64_t>()
             : kind == kOffsets ? base + list.uleb()
                                : indexed_address(list.uleb());
    };
    const std::uint64_t low = next();
    if (kind == kBaseIndex || kind == kBase) {
      base = low;
      is_dropped = base <= 1;
      continue;
    }
    const std::uint64_t high = kind == kIndexLength || kind == kAddressLength ? low + list.uleb() : next();
    if (kind != kOffsets || !is_dropped) add(low, high);
  }
  return ranges;
}

std::string_view Unit::name_of(Entry entry) const {
  constexpr int kLongestChain = 4;
  std::string_view plain;
  for (int step = 0; step < kLongestChain; step++) {
    if (entry.linkage_name) return text_of(entry.linkage_name);
    if (entry.name) plain = text_of(entry.name);
    if (entry.origin.form < kRef1 || entry.origin.form > kRefUdata) break;
    ByteReader reader = reader_at(start_ + entry.origin.number);
    entry = read_entry(reader);
  }
  return plain;
}

}  // namespace warpsight::host_dwarf
