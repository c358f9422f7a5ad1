#include "core/model/register.h"

#include <charconv>
#include <format>

namespace warpsight {

std::optional<Register> Register::parse(std::string_view text) {
  const bool is_uniform = text.starts_with('U');
  text.remove_prefix(is_uniform ? 1 : 0);
  if (!text.starts_with('R') && !text.starts_with('P')) return std::nullopt;
  Register result;
  if (text.front() == 'R') result.file = is_uniform ? File::kUniform : File::kGeneral;
  if (text.front() == 'P') result.file = is_uniform ? File::kUniformPredicate : File::kPredicate;
  const auto [end, error] = std::from_chars(text.data() + 1, text.data() + text.size(), result.number);
  if (error != std::errc() || (end != text.data() + text.size() && *end != '.')) return std::nullopt;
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
