#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "core/model/gpu_state.h"

namespace warpsight {

struct Register {
  enum class File : std::uint8_t { kGeneral, kUniform, kPredicate, kUniformPredicate };
  File file = File::kGeneral;
  std::uint32_t number = 0;

  // Reads "R4", "UR4", "P0" or "UP0", with any suffix after a dot. RZ, PT and the like are not registers here.
  static std::optional<Register> parse(std::string_view text);

  auto operator<=>(const Register&) const = default;
  std::string name() const;
  bool is_predicate() const { return file == File::kPredicate || file == File::kUniformPredicate; }
  bool is_uniform() const { return file == File::kUniform || file == File::kUniformPredicate; }
};

// Null if the register was not saved.
std::optional<std::uint32_t> value_of(Register source, const LaneRegisters& lane, const LaneRegisters& uniform);

// One thread's registers, wherever they come from.
using RegisterReader = std::function<std::optional<std::uint32_t>(Register)>;

inline RegisterReader reader_of(const WarpRegisters& registers, std::uint32_t lane) {
  return [&registers, lane](Register source) { return value_of(source, registers.lanes[lane], registers.uniform); };
}

}  // namespace warpsight
