#include "core/cubin/register_map.h"

#include "core/cubin/machine_code.h"

namespace warpsight {

std::optional<PhysicalPlace> PhysicalPlace::decode(std::uint64_t location) {
  using enum Register::File;
  const auto number = static_cast<std::uint32_t>(location & 0xffffff);
  switch (location >> 24) {
    case 2: return PhysicalPlace{{kPredicate, number}, 0, {}};
    case 4: return PhysicalPlace{{kGeneral, number / 2}, number % 2 * 2, {}};
    case 5: return PhysicalPlace{{kGeneral, number}, 0, {}};
    case 6: return PhysicalPlace{{}, 0, number, true};
    case 7: return PhysicalPlace{{kGeneral, number >> 16}, 0, number & 0xffff};
    case 9: return PhysicalPlace{{kUniformPredicate, number}, 0, {}};
    case 10: return PhysicalPlace{{kUniform, number / 2}, number % 2 * 2, {}};
    case 11: return PhysicalPlace{{kUniform, number}, 0, {}};
    default: return std::nullopt;
  }
}

RegisterMap::RegisterMap(const Cubin& cubin) : cubin_(cubin) {
  for (ByteReader reader(cubin.section(".nv_debug_info_reg_sass"), "the register map"); !reader.at_end();) {
    const std::string_view function = reader.c_string();
    for (auto left = reader.read<std::uint32_t>(); left > 0; left--) {
      const auto word = reader.read<std::uint32_t>();
      std::vector<Range>& ranges = ranges_[{function, reader.c_string()}];
      ranges.push_back(
          {word, reader.read<std::uint32_t>(), reader.read<std::uint32_t>(), reader.read<std::uint32_t>()});
    }
  }
}

std::optional<PhysicalPlace> RegisterMap::find(const Function& function, CodeAddress address,
                                               std::string_view ptx_register, std::uint32_t word) const {
  const auto ranges = ranges_.find({function.symbol, ptx_register});
  if (ranges == ranges_.end()) return std::nullopt;
  const std::uint64_t offset = address - function.start;
  std::optional<PhysicalPlace> from_here;
  for (const Range& range : ranges->second) {
    if (range.word != word || offset < range.start || offset > range.end) continue;
    std::optional<PhysicalPlace> place = PhysicalPlace::decode(range.location);
    const MachineCode code(cubin_.code_of(function), 0);
    // ptxas 13.0 gives some spills the slot beside their own. The store that begins the range has the true one.
    if (place && place->local_offset && !place->is_absolute)
      place->local_offset = code.offset_of_word_store(range.start).value_or(*place->local_offset);
    if (offset > range.start) return place;
    // A range starts either at the instruction that writes the value, which is yet to run, or at a branch's target.
    const bool is_general = place && place->holder.file == Register::File::kGeneral;
    if (is_general &&
        (place->local_offset ? !code.stores_locally(offset) : !code.may_change(offset, place->holder.number)))
      from_here = place;
  }
  return from_here;
}

}  // namespace warpsight
