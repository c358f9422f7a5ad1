#pragma once

#include <map>
#include <optional>
#include <vector>

#include "base/byte_reader.h"

// The units and entries of a host program's DWARF, versions 2 to 5.
namespace warpsight::host_dwarf {

struct Sections {
  ByteView info, abbrev, line, str, line_str, str_offsets, addr, ranges, rnglists;
};

struct Value {
  std::uint64_t form = 0;  // 0 if the attribute is absent.
  std::uint64_t number = 0;
  std::string_view text;  // Only of a string that is written in place.

  explicit operator bool() const { return form != 0; }
};

// The attributes that a stack needs.
struct Entry {
  std::uint64_t tag = 0;  // 0 for the end of a list of children.
  Value name, linkage_name, origin, low_pc, high_pc, ranges, call_file, call_line, line_program, folder;
  Value str_offsets_base, addr_base, rnglists_base;
};

class Unit {
 public:
  // Fails if it is damaged.
  Unit(const Sections& sections, std::uint64_t offset);

  const Sections& sections() const { return sections_; }
  const Entry& root() const { return root_; }
  std::uint64_t end() const { return end_; }

  // Stands after the root.
  ByteReader entries() const { return reader_at(first_child_); }
  Entry read_entry(ByteReader& reader) const;
  Value read_value(ByteReader& reader, std::uint64_t form) const;

  std::string_view text_of(const Value& value) const;
  std::vector<std::pair<std::uint64_t, std::uint64_t>> ranges_of(const Entry& entry) const;

  // The mangled name if there is one. Empty if it lies in another unit.
  std::string_view name_of(Entry entry) const;

 private:
  struct Attribute {
    std::uint64_t name;
    std::uint64_t form;
    std::int64_t constant;
  };
  struct Abbreviation {
    std::uint64_t tag = 0;
    std::vector<Attribute> attributes;
  };

  ByteReader reader_at(std::uint64_t offset) const;
  const Abbreviation& abbreviation(std::uint64_t code) const;
  std::uint64_t address_of(const Value& value) const;
  std::uint64_t indexed_address(std::uint64_t index) const;

  const Sections& sections_;
  std::uint64_t start_;
  std::uint64_t end_ = 0;
  std::uint64_t first_child_ = 0;
  std::uint16_t version_ = 0;
  Entry root_;
  mutable std::uint64_t next_abbreviation_ = 0;  // They are read as they are needed: most units need only one.
  mutable std::map<std::uint64_t, Abbreviation> abbreviations_;
};

}  // namespace warpsight::host_dwarf
