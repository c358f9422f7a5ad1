#include "core/analysis/arguments.h"

#include <format>

#include <algorithm>
#include "agent/protocol/host_records.h"
#include "base/text.h"
#include "core/cubin/names.h"

namespace warpsight {
namespace {

constexpr std::size_t kMostBytesShown = 64;

std::vector<std::uint64_t> words_in(ByteView bytes) {
  std::vector<std::uint64_t> words;
  for (ByteReader reader(bytes.first(std::min(bytes.size(), kMostBytesShown)), "an argument"); !reader.at_end();)
    words.push_back(reader.read_versioned<std::uint64_t>(std::min<std::uint64_t>(8, reader.remaining())));
  return words;
}

std::string words_text(std::span<const std::uint64_t> words, std::size_t size) {
  std::string text = join(words, ", ", [](std::uint64_t word) { return std::format("{:#x}", word); });
  if (size <= 8) return text;
  return size > kMostBytesShown ? std::format("{{{}, ...}} ({} bytes)", text, size) : "{" + text + "}";
}

// Null unless the type is a number's.
std::optional<std::string> number_text(std::string_view type, ByteView bytes) {
  if (bytes.empty() || bytes.size() > 8) return std::nullopt;
  const auto bits = ByteReader(bytes, "an argument").read_versioned<std::uint64_t>(bytes.size());
  if (type == "float" && bytes.size() == 4)
    return std::format("{}", std::bit_cast<float>(static_cast<std::uint32_t>(bits)));
  if (type == "double" && bytes.size() == 8) return std::format("{}", std::bit_cast<double>(bits));
  if (type == "bool") return bits != 0 ? "true" : "false";
  const bool is_unsigned = type.starts_with("unsigned ");
  const std::string_view base = type.substr(is_unsigned || type.starts_with("signed ") ? type.find(' ') + 1 : 0);
  if (base != "char" && base != "short" && base != "int" && base != "long" && base != "long long") return std::nullopt;
  const std::size_t unused = 64 - (8 * bytes.size());
  return is_unsigned ? std::to_string(bits) : std::to_string(static_cast<std::int64_t>(bits << unused) >> unused);
}

}  // namespace

std::vector<std::uint64_t> possible_pointers(ByteView bytes) {
  std::vector<std::uint64_t> words;
  for (ByteReader reader(bytes, "an argument"); reader.remaining() >= 8;) {
    const auto word = reader.read<std::uint64_t>();
    if (protocol::could_be_pointer(word) && std::ranges::count(words, word) == 0) words.push_back(word);
  }
  return words;
}

std::vector<Argument> describe_arguments(std::string_view symbol, const KernelParameters& layout, ByteView bytes) {
  const std::vector<std::string> types = parameter_types(symbol);
  std::vector<Argument> arguments;
  for (const KernelParameters::Slot& slot : layout.slots) {
    Argument argument;
    if (types.size() == layout.slots.size()) argument.type = types[arguments.size()];
    const ByteView own = ByteReader(bytes, "the kernel's arguments").seek(slot.offset).take(slot.size);
    const std::optional<std::string> number = number_text(argument.type.value_or(""), own);
    if (!number) argument.words = possible_pointers(own);
    argument.value = number.value_or(words_text(words_in(own), own.size()));
    arguments.push_back(std::move(argument));
  }
  return arguments;
}

}  // namespace warpsight
