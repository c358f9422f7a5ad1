#include "os/symbolize/dwarf_lines.h"

#include <filesystem>
#include <ranges>

namespace warpsight::host_dwarf {
namespace {

constexpr std::uint64_t kInlinedCall = 0x1d;
constexpr std::uint64_t kFunction = 0x2e;

struct Row {
  std::uint64_t address = 0;
  std::uint64_t file = 1;
  std::uint32_t line = 1;
};

template <typename Map>
auto within(Map& map, std::uint64_t low, std::uint64_t high) {
  return std::ranges::subrange(map.lower_bound(low), map.lower_bound(std::max(low, high)));
}

class LineProgram {
 public:
  explicit LineProgram(const Unit& unit) : unit_(unit), reader_(unit.sections().line, "the host's line table") {
    const auto length = reader_.seek(unit.root().line_program.number).read<std::uint32_t>();
    reader_ = ByteReader(reader_.take(length), "the host's line table");
    const auto version = reader_.read<std::uint16_t>();
    if (version >= 5) reader_.take(2);
    const auto header_length = reader_.read<std::uint32_t>();
    const std::uint64_t program = reader_.offset() + header_length;
    reader_.take(version >= 4 ? 3 : 2);
    line_base_ = reader_.read<std::int8_t>();
    line_range_ = reader_.read<std::uint8_t>();
    first_special_ = reader_.read<std::uint8_t>();
    if (line_range_ == 0 || first_special_ == 0) reader_.damaged("its header is impossible");
    argument_counts_ = reader_.take(first_special_ - 1);
    if (version >= 5) {
      folders_ = read_described_table();
      files_ = read_described_table();
    } else {
      folders_ = read_plain_table(false);
      files_ = read_plain_table(true);
    }
    reader_.seek(program);
  }

  std::string path_of(std::uint64_t file) const {
    if (file >= files_.size() || files_[file].folder >= folders_.size()) return {};
    const std::filesystem::path root = unit_.text_of(unit_.root().folder);
    return (root / folders_[files_[file].folder].name / files_[file].name).lexically_normal();
  }

  // Calls `visit` with each row and the address at which it ends.
  template <typename Visit>
  void run(Visit visit) {
    Row row;
    std::optional<Row> last;
    bool is_dropped = false;
    const auto emit = [&] {
      if (last && !is_dropped) visit(*last, row.address);
      last = row;
    };
    while (!reader_.at_end()) {
      const auto operation = reader_.read<std::uint8_t>();
      if (operation >= first_special_) {
        row.address += (operation - first_special_) / line_range_;
        row.line += line_base_ + ((operation - first_special_) % line_range_);
        emit();
      } else if (operation == 0) {
        ByteReader extended(reader_.take(reader_.uleb()), "the host's line table");
        const auto kind = extended.read<std::uint8_t>();
        if (kind == 2) row.address = extended.read<std::uint64_t>();
        if (kind == 2) is_dropped = row.address <= 1;
        if (kind != 1) continue;
        emit();
        row = {};
        last.reset();
      } else if (operation == 1) {
        emit();
      } else {
        step(operation, row);
      }
    }
  }

 private:
  struct Name {
    std::string_view name;
    std::uint64_t folder = 0;
  };

  void step(std::uint8_t operation, Row& row) {
    switch (operation) {
      case 2: row.address += reader_.uleb(); break;
      case 3: row.line += static_cast<std::uint32_t>(reader_.sleb()); break;
      case 4: row.file = reader_.uleb(); break;
      case 8: row.address += (255 - first_special_) / line_range_; break;
      case 9: row.address += reader_.read<std::uint16_t>(); break;
      default:
        for (int left = argument_counts_[operation - 1]; left > 0; left--) reader_.uleb();
    }
  }

  std::vector<Name> read_plain_table(bool has_numbers) {
    std::vector<Name> table(1);
    for (std::string_view name; !(name = reader_.c_string()).empty();) {
      table.push_back({name, has_numbers ? reader_.uleb() : 0});
      for (int left = has_numbers ? 2 : 0; left > 0; left--) reader_.uleb();
    }
    return table;
  }

  std::vector<Name> read_described_table() {
    std::vector<std::pair<std::uint64_t, std::uint64_t>> columns;
    for (int left = reader_.read<std::uint8_t>(); left > 0; left--) {
      const std::uint64_t content = reader_.uleb();
      columns.emplace_back(content, reader_.uleb());
    }
    const std::uint64_t count = reader_.uleb();
    if (count > reader_.remaining()) reader_.damaged("a table is too long");
    std::vector<Name> table(count);
    for (Name& entry : table) {
      for (const auto& [content, form] : columns) {
        const Value value = unit_.read_value(reader_, form);
        if (content == 1) entry.name = unit_.text_of(value);
        if (content == 2) entry.folder = value.number;
      }
    }
    return table;
  }

  const Unit& unit_;
  ByteReader reader_;
  std::int8_t line_base_ = 0;
  std::uint8_t line_range_ = 0;
  std::uint8_t first_special_ = 0;
  ByteView argument_counts_;
  std::vector<Name> folders_;
  std::vector<Name> files_;
};

struct Found {
  std::optional<Row> row;
  std::vector<Entry> scopes;  // Outermost first.
};

void read_unit(const Unit& unit, std::map<std::uint64_t, Found>& wanted, Chains& chains) {
  LineProgram lines(unit);
  lines.run([&wanted](const Row& row, std::uint64_t end) {
    if (end <= wanted.begin()->first || row.address > wanted.rbegin()->first) return;
    for (auto& [address, found] : within(wanted, row.address, end)) found.row = row;
  });
  for (ByteReader reader = unit.entries(); !reader.at_end();) {
    const Entry entry = unit.read_entry(reader);
    if (entry.tag != kFunction && entry.tag != kInlinedCall) continue;
    for (const auto& [low, high] : unit.ranges_of(entry)) {
      for (auto& [address, found] : within(wanted, low, high)) {
        if (entry.tag == kFunction) found.scopes.clear();
        found.scopes.push_back(entry);
      }
    }
  }
  for (auto& [address, found] : wanted) {
    if (!found.row) continue;
    if (found.scopes.empty()) found.scopes.emplace_back();
    Row at = *found.row;
    for (const Entry& scope : std::views::reverse(found.scopes)) {
      chains[address].push_back({std::string(unit.name_of(scope)), lines.path_of(at.file), at.line});
      at = {address, scope.call_file.number, static_cast<std::uint32_t>(scope.call_line.number)};
    }
  }
}

}  // namespace

void find_lines(const Sections& sections, Chains& chains) {
  for (std::uint64_t offset = 0; offset < sections.info.size();) {
    const Unit unit(sections, offset);
    offset = unit.end();
    std::map<std::uint64_t, Found> wanted;
    for (const auto& [low, high] : unit.ranges_of(unit.root())) {
      for (const auto& [address, chain] : within(chains, low, high)) {
        if (chain.empty()) wanted[address];
      }
    }
    if (!wanted.empty() && unit.root().line_program) read_unit(unit, wanted, chains);
  }
}

}  // namespace warpsight::host_dwarf
