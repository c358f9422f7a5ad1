#include "os/inject/unwind.h"

#include <dwarf.h>

#include "base/failure.h"
#include "os/inject/frame_rules.h"

namespace warpsight {
namespace {

constexpr std::uint32_t kLargestRecord = 1 << 20;

// What follows the length of a CIE or FDE.
Bytes read_record(const ReadMemory& read, std::uint64_t address) {
  const auto length = read_value<std::uint32_t>(read, address);
  if (length > kLargestRecord) fail("an unwind record is too large");
  return read(address + sizeof length, length);
}

// `base` is the address of the reader's first byte.
std::uint64_t read_pointer(ByteReader& reader, std::uint8_t encoding, std::uint64_t base) {
  const std::uint64_t origin = (encoding & 0x70) == DW_EH_PE_pcrel ? base + reader.offset() : 0;
  switch (encoding & 0x0f) {
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8: return origin + reader.read<std::uint64_t>();
    case DW_EH_PE_udata4: return origin + reader.read<std::uint32_t>();
    case DW_EH_PE_sdata4: return origin + reader.read<std::int32_t>();
    default: reader.damaged("a pointer has an unknown encoding");
  }
}

// The address of the last FDE that starts at or before `pc`.
std::uint64_t find_description(const ReadMemory& read, std::uint64_t table, std::uint64_t pc) {
  struct Header {
    std::array<std::uint8_t, 4> version_and_encodings;
    std::int32_t section;
    std::uint32_t count;
  };
  struct Entry {
    std::int32_t start;
    std::int32_t description;
  };
  const auto header = read_value<Header>(read, table);
  if (header.version_and_encodings != std::array<std::uint8_t, 4>{1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                                                  DW_EH_PE_datarel | DW_EH_PE_sdata4})
    fail("an unwind table has an unknown form");
  const auto entry = [&](std::uint64_t index) {
    return read_value<Entry>(read, table + sizeof header + (index * sizeof(Entry)));
  };
  std::uint64_t low = 0;
  for (std::uint64_t high = header.count; low < high;) {
    const std::uint64_t middle = (low + high) / 2;
    if (table + entry(middle).start <= pc) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  if (low == 0) fail("the code at {:#x} has no unwind data", pc);
  return table + entry(low - 1).description;
}

// A CIE.
struct Common {
  Alignments alignments;
  std::uint8_t pointer_encoding = 0;
  bool has_augmentation = false;
  bool is_signal_frame = false;
  ByteView instructions;
};

Common parse_common(ByteView record) {
  ByteReader reader(record, "an unwind record");
  Common common;
  reader.take(sizeof(std::uint32_t) + 1);  // Its id and version.
  const std::string_view augmentation = reader.c_string();
  common.alignments = {reader.uleb(), static_cast<std::uint64_t>(reader.sleb())};
  if (reader.uleb() != HostRegisters::kProgramCounter) reader.damaged("it is not for x86-64");
  common.has_augmentation = augmentation.starts_with('z');
  ByteReader data(reader.take(common.has_augmentation ? reader.uleb() : 0), "an unwind record");
  for (const char letter : augmentation) {
    if (letter == 'R') common.pointer_encoding = data.read<std::uint8_t>();
    if (letter == 'L') data.take(1);
    if (letter == 'P') read_pointer(data, data.read<std::uint8_t>(), 0);
    common.is_signal_frame |= letter == 'S';
  }
  common.instructions = reader.take(reader.remaining());
  return common;
}

// Compilers use a register plus an offset, perhaps dereferenced, in functions that align their stack.
std::uint64_t evaluate(const ReadMemory& read, ByteView expression, const HostRegisters& registers) {
  ByteReader reader(expression, "an unwind expression");
  std::uint64_t value = registers[reader.read<std::uint8_t>() - DW_OP_breg0];
  value += reader.sleb();
  while (!reader.at_end()) {
    if (reader.read<std::uint8_t>() != DW_OP_deref) reader.damaged("it has an unknown operation");
    value = read_value<std::uint64_t>(read, value);
  }
  return value;
}

HostRegisters callers_registers(const ReadMemory& read, const HostFrameRules& rules, const HostRegisters& own) {
  using enum RegisterRule::Kind;
  const std::uint64_t frame = rules.frame_expression.empty() ? own[rules.frame_register] + rules.frame_offset
                                                             : evaluate(read, rules.frame_expression, own);
  HostRegisters caller = own;
  caller.values[HostRegisters::kStackPointer] = frame;
  for (std::size_t number = 0; number < caller.values.size(); number++) {
    const RegisterRule& rule = rules.registers.at(number);
    std::optional<std::uint64_t>& value = caller.values.at(number);
    switch (rule.kind) {
      case kUnchanged: break;
      case kLost: value.reset(); break;
      case kAtOffset: value = read_value<std::uint64_t>(read, frame + rule.number); break;
      case kInRegister: value = own[rule.number]; break;
      case kAtExpression: value = read_value<std::uint64_t>(read, evaluate(read, rule.expression, own)); break;
    }
  }
  return caller;
}

}  // namespace

std::uint64_t HostRegisters::operator[](std::uint64_t number) const {
  const std::optional<std::uint64_t> value = number < values.size() ? values.at(number) : std::nullopt;
  if (!value) fail("the unwind data needs a register whose value is unknown");
  return *value;
}

UnwindStep unwind_step(const ReadMemory& read, std::uint64_t table, std::uint64_t pc, const HostRegisters& registers) {
  const std::uint64_t address = find_description(read, table, pc);
  const std::uint64_t base = address + sizeof(std::uint32_t);
  const Bytes description = read_record(read, address);
  ByteReader reader(description, "an unwind record");
  const Bytes common_record = read_record(read, base - reader.read<std::uint32_t>());
  const Common common = parse_common(common_record);

  UnwindStep step{read_pointer(reader, common.pointer_encoding, base), common.is_signal_frame, {}};
  if (pc - step.function >= read_pointer(reader, common.pointer_encoding & 0x0f, 0))
    fail("the code at {:#x} has no unwind data", pc);
  if (step.is_signal_frame) return step;
  if (common.has_augmentation) reader.take(reader.uleb());
  const HostFrameRules rules =
      rules_at(pc - step.function, common.alignments, common.instructions, reader.take(reader.remaining()));
  if (rules.registers[HostRegisters::kProgramCounter].kind != RegisterRule::Kind::kLost)
    step.caller = callers_registers(read, rules, registers);
  return step;
}

}  // namespace warpsight
