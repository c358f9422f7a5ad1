#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "core/model/coordinates.h"

namespace warpsight {

struct SourceFile {
  std::string path;
  std::uint64_t size = 0;  // At build time; 0 if the compiler did not say.
};

// One step of an inline chain.
struct SourceLine {
  const SourceFile* file = nullptr;
  std::uint32_t line = 0;
  std::string_view inlined_function;  // Mangled; empty for the function that holds the code, or where unknown.
};

// A DWARF 2 line program with NVIDIA's inline opcode, which no library reads rightly. Only loaded code has addresses.
class LineTable {
 public:
  LineTable() = default;
  LineTable(ByteView lines, ByteView strings);
  LineTable(LineTable&&) = default;
  LineTable& operator=(LineTable&&) = default;

  // Innermost first; empty where there is no line information.
  std::vector<SourceLine> chain_at(CodeAddress address) const;

  // File `number` of the program at `program_offset`, as DIEs refer to it; null if there is none.
  const SourceFile* file(std::uint64_t program_offset, std::uint64_t number) const;

  // Every row of loaded code, by address within each function.
  void for_each_row(const std::function<void(CodeAddress, const SourceLine&)>& visit) const;
  // Every line that has code, loaded or not. It reads the programs again.
  static void for_each_line(ByteView lines, const std::function<void(const SourceFile&, std::uint32_t)>& visit);

 private:
  struct Row {
    CodeAddress address{};
    std::uint32_t file = 1;
    std::uint32_t line = 1;
    std::uint32_t call_site = 0;  // The number of the caller's row within the sequence, from 1; 0 if not inlined.
    std::uint32_t name = 0;
  };
  struct Sequence {
    CodeAddress end{};
    std::uint64_t program = 0;
    std::vector<Row> rows;
  };
  class ProgramReader;
  void read(ByteView lines);
  SourceLine line_of(const Sequence& sequence, std::size_t number) const;

  ByteView strings_;
  const std::function<void(const SourceFile&, std::uint32_t)>* line_visitor_ = nullptr;
  std::map<std::uint64_t, std::vector<SourceFile>> files_;
  std::map<CodeAddress, Sequence> sequences_;
};

}  // namespace warpsight
