#include "core/expr/format.h"

#include <algorithm>
#include <ranges>

#include "base/text.h"
#include "core/expr/evaluate.h"
#include "core/expr/floats.h"

namespace warpsight::expr {
namespace {

using enum Type::Kind;

constexpr int kDeepest = 20;
constexpr std::uint64_t kShortestRepeat = 10;
constexpr std::uint64_t kMostPartsForAnElement = 16;

std::string escaped(std::uint8_t byte, char quote) {
  if (static_cast<char>(byte) == quote || byte == '\\') return {'\\', static_cast<char>(byte)};
  if (byte == '\n' || byte == '\t') return byte == '\n' ? "\\n" : "\\t";
  return byte >= 0x20 && byte < 0x7f ? std::string(1, static_cast<char>(byte)) : std::format("\\{:03o}", byte);
}

std::string real_text(const Type& type, std::uint64_t word) {
  const double number = decode_float(type, word);
  return type.size == 8 ? std::format("{}", number) : std::format("{}", static_cast<float>(number));
}

class Formatter {
 public:
  Formatter(Storage& storage, Style style)
      : storage_(storage), style_(style), parts_left_(style.most_elements * kMostPartsForAnElement) {}

  std::string text_of(const Value& value, int depth) {
    if (depth > kDeepest || parts_left_ == 0) return "...";
    parts_left_--;
    try {
      const Type& type = value.type->plain();
      if (type.kind == kRecord || type.kind == kArray) {
        if (!value.pieces.empty() &&
            std::ranges::count(value.pieces, Piece::Kind::kMissing, &Piece::kind) == std::ssize(value.pieces))
          throw Unavailable::optimised_out();
        return type.kind == kRecord ? record(value, depth) : array(value, depth);
      }
      if (type.kind == kReference)
        return std::format("@{:#x}: {}", load_word(value, storage_), text_of(pointee(value, storage_), depth + 1));
      if (type.kind == kPointer && (style_.letter == 0 || style_.letter == 's'))
        return pointer(value, depth == 0 && style_.names_pointers);
      if (type.kind == kVoid) return "void";
      return type.size > 8 ? wide(value) : scalar(type, load_word(value, storage_));
    } catch (const Failure& failure) {
      return std::format("<{}>", failure.what());
    }
  }

 private:
  std::string record(const Value& unread, int depth) {
    const Value value = settled(unread, storage_);
    const std::string outer = style_.is_pretty ? "\n" + std::string(2 * open_records_, ' ') : "";
    const std::string inner = style_.is_pretty ? outer + "  " : "";
    open_records_++;
    const std::string text =
        join(value.type->plain().members, style_.is_pretty ? "," + inner : ", ", [&](const Type::Member& member) {
          const std::string label = member.name.empty() ? ""
                                    : member.is_base    ? "<" + member.name + "> = "
                                                        : member.name + " = ";
          return label + text_of(value.member(member), depth + 1);
        });
    open_records_--;
    return "{" + inner + text + outer + "}";
  }

  std::string array(const Value& unread, int depth) {
    const Type& type = unread.type->plain();
    if (type.count == 0)
      return unread.memory() != nullptr
                 ? pointer(Value::of(type.target->pointer(unread.memory()->space), unread.memory()->address), true)
                 : "{}";
    const std::uint64_t shown = std::min(type.count, style_.most_elements);
    const Value value = settled(unread.part(type.target->array(shown), 0), storage_);
    const bool is_text = type.target->plain().name == "char" && (style_.letter == 0 || style_.letter == 's');
    if (is_text) return quoted(load(value, storage_), shown < type.count);
    std::vector<std::string> items;
    while (items.size() < shown && parts_left_ > 0)
      items.push_back(text_of(value.part(*type.target, items.size() * type.target->size), depth + 1));
    if (!items.empty() && items.front().starts_with('<') &&
        std::ranges::count(items, items.front()) == std::ssize(items))
      return items.front();
    std::string text;
    for (auto item = items.begin(); item != items.end();) {
      const auto run = static_cast<std::uint64_t>(
          std::find_if(item, items.end(), [&](const std::string& other) { return other != *item; }) - item);
      text +=
          (text.empty() ? "" : ", ") + *item + (run >= kShortestRepeat ? std::format(" <repeats {} times>", run) : "");
      item += run >= kShortestRepeat ? static_cast<std::ptrdiff_t>(run) : 1;
    }
    return "{" + text + (items.size() < type.count ? "...}" : "}");
  }

  static std::string quoted(Bytes bytes, bool is_cut) {
    while (!is_cut && !bytes.empty() && bytes.back() == 0) bytes.pop_back();
    std::string text = "\"";
    for (const std::uint8_t byte : bytes) text += escaped(byte, '"');
    return text + (is_cut ? "\"..." : "\"");
  }

  std::string c_string(const Value& first) {
    Bytes bytes;
    try {
      while (bytes.size() < style_.most_elements) {
        const std::uint64_t byte = load_word(first.part(*first.type, bytes.size()), storage_);
        if (byte == 0) return quoted(bytes, false);
        bytes.push_back(static_cast<std::uint8_t>(byte));
      }
    } catch (const Unavailable& unavailable) {
      return (bytes.empty() ? "" : quoted(bytes, true)) + std::format("<{}>", unavailable.what());
    }
    return quoted(bytes, true);
  }

  std::string pointer(const Value& value, bool is_named) {
    const std::uint64_t address = load_word(value, storage_);
    const bool is_text = value.type->plain().target->plain().name == "char";
    const std::string text = is_text && address != 0 ? c_string(pointee(value, storage_)) : "";
    // Libraries pass any buffer as a char*. An escape takes four characters, so here half of the bytes need one.
    const bool is_binary = style_.letter != 's' &&
                           5 * static_cast<std::size_t>(std::ranges::count(text, '\\')) + 2 >= text.size() &&
                           text.find('\\') != std::string::npos;
    if (!text.empty() && !is_binary) return std::format("{:#x} {}", address, text);
    return is_named ? std::format("({}) {:#x}", value.type->name, address) : std::format("{:#x}", address);
  }

  std::string wide(const Value& value) {
    std::string text = "0x";
    const Bytes bytes = load(value, storage_);
    for (const std::uint8_t byte : std::views::reverse(bytes)) text += std::format("{:02x}", byte);
    return text;
  }

  std::string scalar(const Type& type, std::uint64_t word) const {
    const std::uint64_t unused = type.size != 0 ? 64 - (8 * type.size) : 0;
    const std::uint64_t bits = word << unused >> unused;
    const std::int64_t with_sign = static_cast<std::int64_t>(word << unused) >> unused;
    std::string decimal = type.is_signed() ? std::to_string(with_sign) : std::to_string(bits);
    switch (style_.letter) {
      case 'a':
      case 'x': return std::format("{:#x}", bits);
      case 'z': return std::format("0x{:0{}x}", bits, 2 * type.size);
      case 'o': return std::format("{:#o}", bits);
      case 't': return std::format("{:b}", bits);
      case 'd': return std::to_string(with_sign);
      case 'u': return std::to_string(bits);
      case 'f':
        if (type.kind != kFloat && type.size >= 2)
          return real_text(builtin_type(type.size == 8 ? "double" : type.size == 4 ? "float" : "half"), bits);
        break;
      default: break;
    }
    if (type.is_character() || style_.letter == 'c')
      return std::format("{} '{}'", decimal, escaped(static_cast<std::uint8_t>(bits), '\''));
    if (type.kind == kFloat) return real_text(type, bits);
    if (type.kind == kBool && bits <= 1) return bits != 0 ? "true" : "false";
    for (const Type::Enumerator& enumerator : type.enumerators) {
      if (static_cast<std::uint64_t>(enumerator.value) << unused >> unused == bits) return enumerator.name;
    }
    return decimal;
  }

  Storage& storage_;
  Style style_;
  std::size_t open_records_ = 0;
  std::uint64_t parts_left_;  // Arrays within arrays must not multiply the work.
};

}  // namespace

std::string format(const Value& value, Storage& storage, Style style) {
  return Formatter(storage, style).text_of(value, 0);
}

std::uint64_t count_children(const Type& type) {
  const Type& plain = type.is(kReference) ? type.plain().target->plain() : type.plain();
  if (plain.kind == kPointer) return plain.target->is(kVoid) ? 0 : 1;
  return plain.kind == kArray ? plain.count : plain.members.size();
}

std::pair<std::string, Value> child_of(const Value& value, std::uint64_t index, Storage& storage) {
  const Value whole = referent(value, storage);
  const Type& type = whole.type->plain();
  if (type.kind == kPointer) return {"*", pointee(whole, storage)};
  if (type.kind == kArray) return {std::format("[{}]", index), whole.part(*type.target, index * type.target->size)};
  return {type.members.at(index).name, whole.member(type.members.at(index))};
}

}  // namespace warpsight::expr
