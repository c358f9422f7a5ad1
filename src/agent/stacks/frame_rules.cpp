#include "agent/stacks/frame_rules.h"

#include <dwarf.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <span>
#include <string_view>

#include "agent/arch/instructions.h"
#include "agent/arch/processor.h"
#include "agent/intercept/loaded_object.h"

namespace warpsight::agent {
namespace {

constexpr std::uint64_t kBp = arch::kDwarfFramePointer;
constexpr std::uint64_t kSp = arch::kDwarfStackPointer;
constexpr std::int64_t kReturnAddress = arch::kDwarfReturnAddress;
constexpr std::uint64_t kNoRegister = 99;
constexpr std::uint64_t kBehindBp = 100;

// The tables are trusted, as they are by every exception that the program throws.
struct Cursor {
  Address at;

  template <typename T = std::uint8_t>
  T read() {
    at += sizeof(T);
    return load<T>(OwnMemory(), at - sizeof(T));
  }

  std::int64_t leb(bool is_signed = false) {
    std::uint64_t value = 0;
    for (unsigned shift = 0; shift < 63;) {
      const std::uint8_t byte = read();
      value |= std::uint64_t{byte & 0x7fU} << shift;
      shift += 7;
      if (byte >= 0x80) continue;
      if (is_signed && byte >= 0x40) value |= ~std::uint64_t{0} << shift;
      break;
    }
    return static_cast<std::int64_t>(value);
  }

  std::uint64_t encoded(std::uint8_t encoding) {
    switch (encoding & 7) {
      case 1: return leb();
      case 2: return read<std::uint16_t>();
      case 3: return read<std::uint32_t>();
      default: return read<std::uint64_t>();
    }
  }

  void skip_block() {
    const std::int64_t size = leb();
    at += size;
  }
};

struct Row {
  std::uint64_t base_register = kSp;
  std::int64_t offset = 0;
  std::int64_t saved_bp = 0;
  std::int64_t saved_return = 0;
  std::int64_t deepest_save = 0;
  bool is_outermost = false;
};

class Interpreter {
 public:
  Interpreter(Address start, Address wanted, std::int64_t code_unit, std::int64_t data_unit)
      : location_(start), wanted_(wanted), code_unit_(code_unit), data_unit_(data_unit) {}

  void run(Cursor code, Address end) {
    while (code.at < end && location_ <= wanted_) step(code);
  }

  Row row;
  Address frame_pointer_set_at = 0;

 private:
  void save(std::uint64_t number, std::int64_t units) {
    if (number == kBp) row.saved_bp = -units * data_unit_;
    if (number == kReturnAddress) row.saved_return = -units * data_unit_;
    row.deepest_save = std::max(row.deepest_save, -units * data_unit_);
  }

  void use_register(std::uint64_t number) {
    row.base_register = number;
    if (number == kBp && frame_pointer_set_at == 0) frame_pointer_set_at = location_;
  }

  // GCC keeps the base in the frame when a function aligns its stack, as some in cuBLAS do. No other form is known.
  void use_expression(Cursor code) {
    const std::int64_t size = code.leb();
    const Address end = code.at + size;
    const bool is_from_bp = code.read() == DW_OP_breg0 + kBp;
    row.offset = is_from_bp ? -code.leb(true) : 0;
    row.base_register = is_from_bp && code.read() == DW_OP_deref && code.at == end ? kBehindBp : kNoRegister;
  }

  void step(Cursor& code) {
    const std::uint8_t operation = code.read();
    const std::uint8_t low_bits = operation & 0x3f;
    switch (operation >= 0x40 ? operation & 0xc0 : operation) {
      case DW_CFA_advance_loc: location_ += low_bits * code_unit_; break;
      case DW_CFA_offset: save(low_bits, code.leb()); break;
      case DW_CFA_restore: save(low_bits, 0); break;
      case DW_CFA_GNU_window_save:  // On Arm it says that the return address is signed.
      case DW_CFA_nop: break;
      case DW_CFA_advance_loc1: location_ += code.read() * code_unit_; break;
      case DW_CFA_advance_loc2: location_ += code.read<std::uint16_t>() * code_unit_; break;
      case DW_CFA_advance_loc4: location_ += code.read<std::uint32_t>() * code_unit_; break;
      case DW_CFA_offset_extended:
      case DW_CFA_offset_extended_sf: {
        const std::uint64_t number = code.leb();
        save(number, code.leb(operation == DW_CFA_offset_extended_sf));
        break;
      }
      case DW_CFA_restore_extended:
      case DW_CFA_same_value: save(code.leb(), 0); break;
      case DW_CFA_undefined: row.is_outermost |= code.leb() == kReturnAddress; break;
      case DW_CFA_remember_state: remembered_[depth_++ % remembered_.size()] = row; break;
      case DW_CFA_restore_state: row = remembered_[--depth_ % remembered_.size()]; break;
      case DW_CFA_def_cfa:
        use_register(code.leb());
        row.offset = code.leb();
        break;
      case DW_CFA_def_cfa_register: use_register(code.leb()); break;
      case DW_CFA_def_cfa_offset: row.offset = code.leb(); break;
      case DW_CFA_def_cfa_offset_sf: row.offset = code.leb(true) * data_unit_; break;
      case DW_CFA_def_cfa_expression:
        use_expression(code);
        code.skip_block();
        break;
      case DW_CFA_expression:
        code.leb();
        code.skip_block();
        break;
      case DW_CFA_GNU_args_size: code.leb(); break;
      default: row.base_register = kNoRegister; location_ = ~Address{0};
    }
  }

  Address location_;
  Address wanted_;
  std::int64_t code_unit_;
  std::int64_t data_unit_;
  std::array<Row, 8> remembered_{};
  std::size_t depth_ = 0;
};

FrameRule rule_in(Cursor entry, Address function, Address instruction) {
  const Address entry_end = entry.at + 4 + Cursor(entry).read<std::uint32_t>();
  entry.at += 4;
  Cursor common{entry.at - Cursor(entry).read<std::uint32_t>()};
  entry.at += 4;
  const Address common_end = common.at + 4 + Cursor(common).read<std::uint32_t>();
  const std::string_view augmentation(pointer_to<char>(common.at + 9));
  if (!augmentation.starts_with('z')) return {};
  common.at += 9 + augmentation.size() + 1;
  const std::int64_t code_unit = common.leb();
  const std::int64_t data_unit = common.leb(true);
  common.leb();
  Cursor extras = common;
  common.skip_block();
  extras.leb();
  std::uint8_t encoding = 0;
  for (const char letter : augmentation) {
    if (letter == 'R') encoding = extras.read();
    if (letter == 'L') extras.read();
    if (letter == 'P') extras.encoded(extras.read());
  }
  entry.encoded(encoding);
  if (instruction - function >= entry.encoded(encoding)) return {};
  if (augmentation.ends_with('S')) return {FrameRule::Base::kSignal};
  entry.skip_block();

  Interpreter interpreter(function, instruction, code_unit, data_unit);
  interpreter.run(common, common_end);
  interpreter.run(entry, entry_end);
  const Row& row = interpreter.row;
  if (row.is_outermost) return {FrameRule::Base::kOutermost};
  if (row.base_register == kBehindBp && row.offset > 0)
    return {FrameRule::Base::kRealigned, static_cast<std::uint32_t>(row.offset), 0, 0,
            arch::ends_call(function, instruction)};
  if ((row.base_register != kSp && row.base_register != kBp) || row.offset < (arch::kHasLinkRegister ? 0 : 1) ||
      row.saved_bp < 0)
    return {};
  if (arch::kHasLinkRegister && row.saved_return != std::max<std::int64_t>(row.saved_bp - 8, 0)) return {};
  FrameRule rule{FrameRule::Base::kStackPointer, static_cast<std::uint32_t>(row.offset),
                 static_cast<std::uint32_t>(row.saved_bp), 0, arch::ends_call(function, instruction)};
  if (row.base_register == kSp) return rule;
  rule.base = FrameRule::Base::kFramePointer;
  rule.local_size = row.deepest_save - row.offset + arch::reserved_bytes(interpreter.frame_pointer_set_at, instruction);
  return rule;
}

FrameRule rule_from_index(Address index, Address instruction) {
  struct Entry {
    std::int32_t function;
    std::int32_t description;
  };
  constexpr std::uint32_t kUsualEncodings = 0x3b031b01;  // Every linker writes these.
  if (Cursor{index}.read<std::uint32_t>() != kUsualEncodings) return {};
  const std::span table(pointer_to<const Entry>(index + 12), Cursor{index + 8}.read<std::uint32_t>());
  const auto after =
      std::ranges::upper_bound(table, static_cast<std::int64_t>(instruction - index), {}, &Entry::function);
  if (after == table.begin()) return {};
  return rule_in({index + after[-1].description}, index + after[-1].function, instruction);
}

}  // namespace

FrameRule find_frame_rule(Address instruction) {
  struct Search {
    Address instruction;
    FrameRule rule;
  } search{instruction, {}};
  // No library is unloaded while this runs.
  const auto look = [](dl_phdr_info* object, std::size_t, void* data) {
    auto& [wanted, rule] = *static_cast<Search*>(data);
    bool is_here = false;
    Address index = 0;
    for (const Elf64_Phdr& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
      const Address start = object->dlpi_addr + segment.p_vaddr;
      is_here |= segment.p_type == PT_LOAD && wanted - start < segment.p_memsz;
      if (segment.p_type == PT_GNU_EH_FRAME) index = start;
    }
    if (is_here && index != 0) rule = rule_from_index(index, wanted);
    return is_here ? 1 : 0;
  };
  iterate_objects(look, &search);
  return search.rule;
}

}  // namespace warpsight::agent
