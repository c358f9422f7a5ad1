#include "core/model/register.h"

#include <format>

#include "base/numbers.h"

namespace warpsight {

std::optional<Register> Register::parse(std::string_view text) {
  const bool is_uniform = text.starts_with('U');
  text.remove_prefix(is_uniform ? 1 : 0);
  if (!text.starts_with('R') && !text.starts_with('P')) return std::nullopt;
  Register result;
  if (text.front() == 'R') result.file = is_uniform ? File::kUniform : File::kGeneral;
  if (text.front() == 'P') result.file = is_uniform ? File::kUniformPredicate : File::kPredicate;
  const auto number = parse_number<std::uint32_t>(text.substr(1, text.find('.') - 1));
  if (!number) return std::nullopt;
  result.number = *number;
  return result;
}

std::string Register::name() const {
  return std::format("{}{}{}", is_uniform() ? "U" : "", file == File::kGeneral || file == File::kUniform ? 'R' : 'P',
                     number);
}

std::optional<std::uint32_t> value_of(Register source, const LaneRegisters& lane, const LaneRegisters& uniform) {
  using enum Register::File;
  const LaneRegisters& owner = source.is_uniform() ? uniform : lane;
  const auto& values = source.file == kGeneral || source.file == kUniform ? owner.general : owner.predicates;
  if (source.number >= values.size()) return std::nullopt;
  return values[source.number];
}

}  // namespace warpsight
