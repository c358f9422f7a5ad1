#include "core/cubin/call_frames.h"

#include <dwarf.h>

#include "base/byte_reader.h"
#include "core/cubin/register_map.h"

namespace warpsight {
namespace {

constexpr std::string_view kFrameSection = ".debug_frame";

Register read_register(ByteReader& reader) {
  constexpr Register kNone{Register::File::kGeneral, ~0U};
  const std::optional<PhysicalPlace> place = PhysicalPlace::decode(reader.uleb());
  return place ? place->holder : kNone;
}

// Returns how many code units the instruction advances by.
std::uint64_t execute(ByteReader& reader, std::int64_t data_unit, FrameRules& rules) {
  const auto operation = reader.read<std::uint8_t>();
  if ((operation & 0xc0) == DW_CFA_advance_loc) return operation & 0x3f;
  switch (operation) {
    case DW_CFA_nop: break;
    case DW_CFA_advance_loc1: return reader.read<std::uint8_t>();
    case DW_CFA_advance_loc2: return reader.read<std::uint16_t>();
    case DW_CFA_advance_loc4: return reader.read<std::uint32_t>();
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf: {
      std::uint32_t& offset = rules.saved_at[read_register(reader)];
      offset =
          static_cast<std::uint32_t>((operation == DW_CFA_offset_extended ? reader.uleb() : reader.sleb()) * data_unit);
      break;
    }
    case DW_CFA_register: {
      Register& holder = rules.saved_in[read_register(reader)];
      holder = read_register(reader);
      break;
    }
    case DW_CFA_restore_extended:
    case DW_CFA_undefined:
    case DW_CFA_same_value: {
      const Register restored = read_register(reader);
      rules.saved_at.erase(restored);
      rules.saved_in.erase(restored);
      break;
    }
    case DW_CFA_def_cfa: rules.base = read_register(reader); [[fallthrough]];
    case DW_CFA_def_cfa_offset: rules.frame_size = static_cast<std::uint32_t>(reader.uleb()); break;
    case DW_CFA_def_cfa_register: rules.base = read_register(reader); break;
    default: reader.damaged("it has an operation that warpsight does not know");
  }
  return 0;
}

}  // namespace

// nvlink leaves wrong pointers to the common entries, so each function takes the one before it.
CallFrames::CallFrames(ByteView section) {
  Program common;
  for (ByteReader entries(section, kFrameSection); !entries.at_end();) {
    if (entries.read<std::uint32_t>() != 0xffffffff) entries.damaged("it is not 64-bit DWARF");
    ByteReader entry(entries.take(entries.read<std::uint64_t>()), kFrameSection);
    if (entry.read<std::int64_t>() == -1) {
      entry.take(1);
      entry.c_string();
      common.code_unit = entry.uleb();
      common.data_unit = entry.sleb();
      continue;
    }
    Program& program = programs_[entry.read<CodeAddress>()] = common;
    program.size = entry.read<std::uint64_t>();
    program.instructions = entry.take(entry.remaining());
  }
}

std::optional<FrameRules> CallFrames::at(CodeAddress address) const {
  const auto after = programs_.upper_bound(address);
  if (after == programs_.begin()) return std::nullopt;
  const auto& [start, program] = *std::prev(after);
  if (address - start >= program.size) return std::nullopt;
  FrameRules rules;
  ByteReader reader(program.instructions, kFrameSection);
  for (std::uint64_t offset = 0; offset <= address - start && !reader.at_end();)
    offset += execute(reader, program.data_unit, rules) * program.code_unit;
  return rules;
}

}  // namespace warpsight
