#include "core/analysis/arguments.h"

#include <format>

#include "core/cubin/names.h"

namespace warpsight {
namespace {

std::string words_of(ByteView bytes) {
  constexpr std::size_t kMostShown = 64;
  std::string text;
  for (ByteReader reader(bytes.first(std::min(bytes.size(), kMostShown)), "an argument"); !reader.at_end();) {
    const auto word = reader.read_versioned<std::uint64_t>(std::min<std::uint64_t>(8, reader.remaining()));
    text += std::format("{}{:#x}", text.empty() ? "" : ", ", word);
  }
  if (bytes.size() <= 8) return text;
  return bytes.size() > kMostShown ? std::format("{{{}, ...}} ({} bytes)", text, bytes.size()) : "{" + text + "}";
}

std::string value_of(std::string_view type, ByteView bytes) {
  if (bytes.empty() || bytes.size() > 8) return words_of(bytes);
  const auto bits = ByteReader(bytes, "an argument").read_versioned<std::uint64_t>(bytes.size());
  if (type == "float" && bytes.size() == 4)
    return std::format("{}", std::bit_cast<float>(static_cast<std::uint32_t>(bits)));
  if (type == "double" && bytes.size() == 8) return std::format("{}", std::bit_cast<double>(bits));
  if (type == "bool") return bits != 0 ? "true" : "false";
  const bool is_unsigned = type.starts_with("unsigned ");
  const std::string_view base = type.substr(is_unsigned || type.starts_with("signed ") ? type.find(' ') + 1 : 0);
  if (base != "char" && base != "short" && base != "int" && base != "long" && base != "long long")
    return words_of(bytes);
  const std::size_t unused = 64 - (8 * bytes.size());
  return is_unsigned ? std::to_string(bits) : std::to_string(static_cast<std::int64_t>(bits << unused) >> unused);
}

}  // namespace

std::vector<Argument> describe_arguments(std::string_view symbol, const KernelParameters& layout, ByteView bytes) {
  const std::vector<std::string> types = parameter_types(symbol);
  std::vector<Argument> arguments;
  for (const KernelParameters::Slot& slot : layout.slots) {
    Argument argument;
    if (types.size() == layout.slots.size()) argument.type = types[arguments.size()];
    argument.value = value_of(argument.type.value_or(""),
                              ByteReader(bytes, "the kernel's arguments").seek(slot.offset).take(slot.size));
    arguments.push_back(std::move(argument));
  }
  return arguments;
}

}  // namespace warpsight
