#include "core/cubin/ptx_listing.h"

#include <algorithm>
#include <ranges>

#include "base/numbers.h"
#include "base/text.h"

namespace warpsight {
namespace {

std::vector<std::string_view> registers_in(std::string_view operands) {
  std::vector<std::string_view> names = split(operands, " \t,;{}[]+|!");
  std::erase_if(names, [](std::string_view name) { return !name.starts_with('%'); });
  return names;
}

// Results come first: one register, or several in braces. An address there is read.
void read_operands(std::string_view operands, PtxInstruction& instruction) {
  const std::size_t end = operands.starts_with('[') ? 0 : operands.find(operands.starts_with('{') ? '}' : ',');
  instruction.written = registers_in(operands.substr(0, end));
  instruction.read = registers_in(operands.substr(std::min(end, operands.size())));
}

}  // namespace

std::vector<PtxInstruction> list_ptx(std::string_view text) {
  std::vector<PtxInstruction> listing;
  PtxInstruction place;
  std::string_view own_file;
  for (const auto whole : std::views::split(text, '\n')) {
    place.ptx_line++;
    std::string_view line(whole.begin(), whole.end());
    line = trimmed(line.substr(0, line.find("//")));
    const std::vector<std::string_view> words = split(line, " \t,");
    if (line.starts_with("$L__BB")) place.basic_block++;
    if (words.size() >= 4 && words[0] == ".loc") {
      if (own_file.empty()) own_file = words[1];
      place.line = words[1] == own_file ? parse_number<std::uint32_t>(words[2]).value_or(0) : 0;
      place.column = parse_number<std::uint32_t>(words[3]).value_or(0);
    }
    const std::size_t start = line.starts_with('@') ? 1 : 0;
    if (words.size() <= start || !line.ends_with(';') || line.starts_with('.')) continue;
    PtxInstruction& instruction = listing.emplace_back(place);
    instruction.opcode = words[start];
    read_operands(trimmed(line.substr(words[start].end() - line.begin())), instruction);
    if (instruction.opcode.starts_with("bra")) place.basic_block++;
  }
  return listing;
}

std::uint32_t size_of_ptx_register(std::string_view name) {
  return name.starts_with("%p")                               ? 0
         : name.starts_with("%rs")                            ? 2
         : name.starts_with("%rd") || name.starts_with("%fd") ? 8
                                                              : 4;
}

}  // namespace warpsight
