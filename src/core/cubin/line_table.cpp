#include "core/cubin/line_table.h"

#include <dwarf.h>

#include <filesystem>
#include <ranges>

#include "base/byte_reader.h"

namespace warpsight {
namespace {

constexpr std::uint8_t kExtended = 0;  // It is followed by a DW_LNE_ opcode.
constexpr std::size_t kLongestPath = 4096;

// Code that lazy loading has not loaded starts at 0, and its nested functions not far above.
constexpr CodeAddress kLowestLoadAddress{1U << 24};

}  // namespace

class LineTable::ProgramReader {
 public:
  ProgramReader(LineTable& table, ByteView unit, std::uint64_t offset)
      : table_(table), reader_(unit, "a line table"), offset_(offset) {}

  void run() {
    read_header();
    while (!reader_.at_end()) step(reader_.read<std::uint8_t>());
  }

 private:
  void read_header() {
    const auto version = reader_.read<std::uint16_t>();
    if (version != 2 && version != 3) reader_.damaged("its DWARF version is not 2 or 3");
    const std::uint64_t header_length = reader_.read<std::uint32_t>();
    const std::uint64_t program_start = reader_.offset() + header_length;
    address_unit_ = reader_.read<std::uint8_t>();
    reader_.take(1);
    line_base_ = reader_.read<std::int8_t>();
    line_range_ = reader_.read<std::uint8_t>();
    opcode_base_ = reader_.read<std::uint8_t>();
    if (line_range_ == 0 || opcode_base_ == 0) reader_.damaged("its header is invalid");
    operand_counts_ = reader_.take(opcode_base_ - 1);
    read_files();
    reader_.seek(program_start);
  }

  void read_files() {
    std::vector<std::string_view> folders{""};
    for (std::string_view folder; !(folder = reader_.c_string()).empty();) folders.push_back(folder);
    for (std::string_view name; !(name = reader_.c_string()).empty();) {
      const std::uint64_t folder = reader_.uleb();
      reader_.uleb();
      if (folder >= folders.size() || folders[folder].size() > kLongestPath) reader_.damaged("a file has no folder");
      const auto path = (std::filesystem::path(folders[folder]) / name).lexically_normal();
      table_.files_[offset_].push_back({path.string(), reader_.uleb()});
    }
  }

  void step(std::uint8_t opcode) {
    if (opcode >= opcode_base_) {
      advance((opcode - opcode_base_) / line_range_);
      row_.line += line_base_ + ((opcode - opcode_base_) % line_range_);
      rows_.push_back(row_);
      return;
    }
    switch (opcode) {
      case kExtended: step_extended(); break;
      case DW_LNS_copy: rows_.push_back(row_); break;
      case DW_LNS_advance_pc: advance(reader_.uleb()); break;
      case DW_LNS_advance_line: row_.line += static_cast<std::uint32_t>(reader_.sleb()); break;
      case DW_LNS_set_file: row_.file = static_cast<std::uint32_t>(reader_.uleb()); break;
      case DW_LNS_const_add_pc: advance((255 - opcode_base_) / line_range_); break;
      case DW_LNS_fixed_advance_pc: row_.address = row_.address + reader_.read<std::uint16_t>(); break;
      default:
        for (std::uint8_t operand = 0; operand < operand_counts_[opcode - 1]; operand++) reader_.uleb();
    }
  }

  void step_extended() {
    ByteReader operands(reader_.take(reader_.uleb()), "a line table");
    switch (operands.read<std::uint8_t>()) {
      case DW_LNE_end_sequence: end_sequence(); break;
      case DW_LNE_set_address: row_.address = operands.read<CodeAddress>(); break;
      case DW_LNE_NVIDIA_inlined_call:
        row_.call_site = static_cast<std::uint32_t>(operands.uleb());
        row_.name = static_cast<std::uint32_t>(operands.uleb());
        break;
      default: break;
    }
  }

  void advance(std::uint64_t units) { row_.address = row_.address + (units * address_unit_); }

  void end_sequence() {
    for (const Row& row : table_.line_visitor_ != nullptr ? std::span(rows_) : std::span<Row>()) {
      if (const SourceFile* file = table_.file(offset_, row.file)) (*table_.line_visitor_)(*file, row.line);
    }
    if (!rows_.empty() && rows_.front().address >= kLowestLoadAddress) {
      table_.sequences_[rows_.front().address] = {row_.address, offset_, rows_};
    }
    rows_.clear();
    row_ = {};
  }

  LineTable& table_;
  ByteReader reader_;
  std::uint64_t offset_;
  std::uint8_t address_unit_ = 1;
  std::int8_t line_base_ = 0;
  std::uint8_t line_range_ = 1;
  std::uint8_t opcode_base_ = 1;
  ByteView operand_counts_;
  Row row_;
  std::vector<Row> rows_;
};

LineTable::LineTable(ByteView lines, ByteView strings) : strings_(strings) { read(lines); }

void LineTable::for_each_line(ByteView lines, const std::function<void(const SourceFile&, std::uint32_t)>& visit) {
  LineTable table;
  table.line_visitor_ = &visit;
  table.read(lines);
}

void LineTable::for_each_row(const std::function<void(CodeAddress, const SourceLine&)>& visit) const {
  for (const Sequence& sequence : std::views::values(sequences_)) {
    for (std::size_t number = 1; number <= sequence.rows.size(); number++)
      visit(sequence.rows[number - 1].address, line_of(sequence, number));
  }
}

SourceLine LineTable::line_of(const Sequence& sequence, std::size_t number) const {
  const Row& row = sequence.rows[number - 1];
  const bool has_name = row.call_site != 0 && row.call_site < number && row.name < strings_.size();
  return {file(sequence.program, row.file), row.line,
          has_name ? string_at(strings_, row.name, ".debug_str") : std::string_view()};
}

void LineTable::read(ByteView lines) {
  for (ByteReader units(lines, "a line table"); !units.at_end();) {
    const std::uint64_t offset = units.offset();
    const ByteView unit = units.take(units.read<std::uint32_t>());
    if (!unit.empty()) ProgramReader(*this, unit, offset).run();
  }
}

const SourceFile* LineTable::file(std::uint64_t program_offset, std::uint64_t number) const {
  const auto files = files_.find(program_offset);
  if (files == files_.end() || number == 0 || number > files->second.size()) return nullptr;
  return &files->second[number - 1];
}

std::vector<SourceLine> LineTable::chain_at(CodeAddress address) const {
  const auto after = sequences_.upper_bound(address);
  if (after == sequences_.begin() || address >= std::prev(after)->second.end) return {};
  const Sequence& sequence = std::prev(after)->second;

  // Of the rows that share an address, the last is the innermost.
  const auto& rows = sequence.rows;
  std::size_t number = std::ranges::upper_bound(rows, address, {}, &Row::address) - rows.begin();
  std::vector<SourceLine> chain;
  while (number > 0) {
    chain.push_back(line_of(sequence, number));
    number = rows[number - 1].call_site < number ? rows[number - 1].call_site : 0;
  }
  return chain;
}

}  // namespace warpsight
