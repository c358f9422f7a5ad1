#include "core/debugger/buffer.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>
#include <ranges>

#include "base/text.h"
#include "core/expr/floats.h"

namespace warpsight {
namespace {

constexpr std::uint64_t kPieceBytes = 1 << 20;

TensorIndex row_major_strides(const TensorIndex& shape) {
  TensorIndex strides(shape.size());
  std::exclusive_scan(shape.rbegin(), shape.rend(), strides.rbegin(), std::uint64_t{1}, std::multiplies());
  return strides;
}

// A long double holds every 64-bit integer.
long double number_in(const Type& type, std::uint64_t bits) {
  if (type.kind == Type::Kind::kFloat) return expr::decode_float(type, bits);
  const std::uint64_t unused = 64 - (8 * type.size);
  if (type.is_signed()) return static_cast<long double>(static_cast<std::int64_t>(bits << unused) >> unused);
  return static_cast<long double>(bits);
}

// `Word` has the size of an element. A buffer can have a billion, so the loop must not look at their type.
template <typename Word, typename Decode, typename Visit>
void for_each_word(const Buffer& buffer, expr::Storage& storage, const ReadProgress& progress, Decode decode,
                   Visit& visit) {
  std::uint64_t place = 0;
  read_in_pieces(buffer, storage, progress, [&](ByteView piece) {
    for (std::size_t at = 0; at < piece.size(); at += sizeof(Word)) {
      Word bits = 0;
      std::memcpy(&bits, &piece[at], sizeof bits);
      visit(place++, bits, decode(bits));
    }
  });
}

template <typename Visit>
void for_each_number(const Buffer& buffer, expr::Storage& storage, const ReadProgress& progress, Visit visit) {
  const Type& type = buffer.element->plain();
  const auto by_table = [&]<typename Word>(Word) {
    std::vector<float> numbers(std::size_t{1} << (8 * sizeof(Word)));
    for (std::size_t bits = 0; bits < numbers.size(); bits++) numbers[bits] = static_cast<float>(number_in(type, bits));
    for_each_word<Word>(buffer, storage, progress, [&numbers](Word bits) { return numbers[bits]; }, visit);
  };
  const auto as = [&]<typename Number>(Number) {
    using Word = std::conditional_t<sizeof(Number) == 4, std::uint32_t, std::uint64_t>;
    for_each_word<Word>(buffer, storage, progress, [](Word bits) { return std::bit_cast<Number>(bits); }, visit);
  };
  if (type.size <= 2) return type.size == 1 ? by_table(std::uint8_t{}) : by_table(std::uint16_t{});
  if (type.kind == Type::Kind::kFloat) return type.size == 4 ? as(float{}) : as(double{});
  if (type.is_signed()) return type.size == 4 ? as(std::int32_t{}) : as(std::int64_t{});
  return type.size == 4 ? as(std::uint32_t{}) : as(std::uint64_t{});
}

template <typename Number>
BufferStatistics statistics_in(const Buffer& buffer, expr::Storage& storage, const ReadProgress& progress) {
  struct Seen {
    Number number;
    std::uint64_t bits;
    std::uint64_t place;
  };
  BufferStatistics result;
  Seen least{HUGE_VAL, 0, 0};
  Seen most{-HUGE_VAL, 0, 0};
  Number sum = 0;
  for_each_number(buffer, storage, progress, [&](std::uint64_t place, std::uint64_t bits, auto element) {
    const auto number = static_cast<Number>(element);
    if (!std::isfinite(number)) {
      BufferStatistics::Tally& tally = std::isnan(number) ? result.nans : result.infinities;
      if (tally.count++ == 0) tally.first_place = place;
      return;
    }
    sum += number;
    if (number < least.number) least = {number, bits, place};
    if (number > most.number) most = {number, bits, place};
  });
  const std::uint64_t finite = buffer.count() - result.nans.count - result.infinities.count;
  if (finite == 0) return result;
  result.minimum = {expr::Value::of(*buffer.element, least.bits), least.place};
  result.maximum = {expr::Value::of(*buffer.element, most.bits), most.place};
  result.mean = static_cast<double>(sum / static_cast<Number>(finite));
  return result;
}

std::string npy_header(const Buffer& buffer, std::string_view type) {
  constexpr std::size_t kPreamble = 10;
  constexpr std::size_t kAlignment = 64;
  std::string text = std::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}{})}}", type,
                                 join(buffer.shape, ", "), buffer.shape.size() == 1 ? "," : "");
  text.append(kAlignment - 1 - ((kPreamble + text.size()) % kAlignment), ' ') += '\n';
  const auto length = static_cast<std::uint16_t>(text.size());
  return std::string("\x93NUMPY\x01\x00", 8).append(as_text(bytes_of(length))) + text;
}

}  // namespace

Buffer Buffer::of_array(const expr::Value& array) {
  Buffer buffer{array.type, {}, 0, {}, {}};
  for (; buffer.element->is(Type::Kind::kArray); buffer.element = buffer.element->plain().target)
    buffer.shape.push_back(buffer.element->plain().count);
  if (buffer.shape.empty() || buffer.count() == 0)
    fail("how many elements it has is unknown; say so, as in ptr[0]@1024");
  if (array.memory() == nullptr) fail("this array is not in memory; 'print' shows it");
  const Type::Kind kind = buffer.element->plain().kind;
  const std::uint64_t size = buffer.element->size;
  if (kind == Type::Kind::kRecord || !std::has_single_bit(size) || size > sizeof(std::uint64_t))
    fail("its elements are {}, and not numbers; cast it, as in ((float*)ptr)[0]@1024", buffer.element->name);
  return {buffer.element, array.memory()->space, array.memory()->address, buffer.shape,
          row_major_strides(buffer.shape)};
}

Buffer Buffer::of_tensor(std::uint64_t address, const TensorForm& form) {
  const std::map<std::string_view, std::string> floats{{"float16", "half"},
                                                       {"float32", "float"},
                                                       {"float64", "double"},
                                                       {"float8_e5m2", "__nv_fp8_e5m2"},
                                                       {"float8_e4m3fn", "__nv_fp8_e4m3"}};
  const Type* type = find_builtin_type(floats.contains(form.type) ? floats.at(form.type) : form.type);
  if (type == nullptr) type = find_builtin_type(form.type + "_t");
  Buffer buffer{type, Space::kGlobal, address, form.shape.value_or(TensorIndex()), form.strides};
  if (type == nullptr || !form.shape || buffer.count() == 0 || form.extent() != buffer.count() * type->size)
    fail("this tensor has gaps, or its form is unknown; give a type and a count, as in ((float*)ptr)[0]@1024");
  return buffer;
}

std::uint64_t Buffer::count() const {
  return std::reduce(shape.begin(), shape.end(), std::uint64_t{1}, std::multiplies());
}

TensorIndex Buffer::index_at(std::uint64_t place) const {
  TensorIndex index(shape.size());
  for (std::size_t axis = 0; axis < shape.size(); axis++)
    index[axis] = place / std::max<std::uint64_t>(strides[axis], 1) % shape[axis];
  return index;
}

std::uint64_t unreadable_at_end(const Buffer& buffer, expr::Storage& storage) {
  constexpr std::uint64_t kMostBytes = 4096;
  const std::uint64_t size = buffer.element->size;
  const auto is_unreadable = [&](std::uint64_t from_end) {
    try {
      storage.read(
          {buffer.address + ((buffer.count() - 1 - from_end) * size), static_cast<std::uint32_t>(size), buffer.space});
      return false;
    } catch (const expr::Unavailable&) {
      return true;
    }
  };
  const std::uint64_t most = std::min(buffer.count() - 1, kMostBytes / size);
  if (buffer.shape.size() != 1 || !is_unreadable(0) || is_unreadable(most)) return 0;
  return *std::ranges::partition_point(std::views::iota(std::uint64_t{0}, most + 1), is_unreadable);
}

void read_in_pieces(const Buffer& buffer, expr::Storage& storage, const ReadProgress& progress,
                    const std::function<void(ByteView)>& take) {
  const std::uint64_t size = buffer.count() * buffer.element->size;
  for (std::uint64_t done = 0; done < size; done += kPieceBytes) {
    progress(done);
    take(storage.read(
        {buffer.address + done, static_cast<std::uint32_t>(std::min(kPieceBytes, size - done)), buffer.space}));
  }
}

BufferStatistics statistics_of(const Buffer& buffer, expr::Storage& storage, const ReadProgress& progress) {
  // A double is several times as fast, but rounds 64-bit integers, and a sum of doubles could overflow it.
  return (buffer.element->size < 8 ? statistics_in<double> : statistics_in<long double>)(buffer, storage, progress);
}

BufferMatches find_in(const Buffer& buffer, const expr::Value& wanted, std::size_t most_places, expr::Storage& storage,
                      const ReadProgress& progress) {
  const long double sought = number_in(buffer.element->plain(), load_word(wanted, storage));
  BufferMatches matches;
  for_each_number(buffer, storage, progress, [&](std::uint64_t place, std::uint64_t, long double number) {
    const bool is_match = std::isnan(sought) ? std::isnan(number) : number == sought;
    if (is_match && matches.count++ < most_places) matches.first_places.push_back(place);
  });
  return matches;
}

void write_npy(const Buffer& buffer, expr::Storage& storage, const ReadProgress& progress,
               const std::function<void(ByteView)>& write) {
  constexpr std::uint32_t kExponentOfHalf = 5;
  const Type& type = buffer.element->plain();
  const bool is_float = type.kind == Type::Kind::kFloat;
  const bool is_widened = is_float && type.size < 4 && (type.size == 1 || type.exponent_bits != kExponentOfHalf);
  const char letter = is_float ? 'f' : type.kind == Type::Kind::kBool ? 'b' : type.is_signed() ? 'i' : 'u';
  const std::uint64_t size = is_widened ? sizeof(float) : type.size;
  write(bytes_in(npy_header(buffer, std::format("<{}{}", letter, size))));
  const TensorIndex strides = row_major_strides(buffer.shape);
  // A transposed tensor is put in order in memory. Any other goes out piece by piece.
  const bool is_in_order = strides == buffer.strides;
  Bytes out(is_in_order ? 0 : buffer.count() * size);
  for_each_number(buffer, storage, progress, [&](std::uint64_t place, std::uint64_t bits, long double number) {
    if (is_widened) bits = std::bit_cast<std::uint32_t>(static_cast<float>(number));
    if (is_in_order) {
      append(out, bytes_of(bits).first(size));
      if (out.size() >= kPieceBytes) write(std::exchange(out, {}));
      return;
    }
    const TensorIndex index = buffer.index_at(place);
    std::memcpy(&out[std::inner_product(index.begin(), index.end(), strides.begin(), std::uint64_t{0}) * size], &bits,
                size);
  });
  write(out);
}

}  // namespace warpsight
