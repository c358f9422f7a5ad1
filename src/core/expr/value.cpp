#include "core/expr/value.h"

#include <algorithm>

#include "base/byte_reader.h"
#include "base/text.h"

namespace warpsight::expr {
namespace {

__extension__ using Wide = unsigned __int128;  // A bit-field can straddle nine bytes.

std::vector<Piece> slice(const std::vector<Piece>& pieces, std::uint64_t offset, std::uint64_t size) {
  std::vector<Piece> result;
  for (const Piece& piece : pieces) {
    // An array of unknown bound goes on past its size.
    const bool is_open_ended = piece.kind == Piece::Kind::kMemory && pieces.size() == 1;
    if (offset >= piece.size && !is_open_ended) {
      offset -= piece.size;
      continue;
    }
    const std::uint64_t length = is_open_ended ? size : std::min(size, piece.size - offset);
    result.push_back(piece.kind == Piece::Kind::kKnown
                         ? Piece::of(ByteView(piece.known).subspan(offset, length))
                         : Piece{piece.kind, length, piece.address + offset, piece.space, piece.holder, {}});
    size -= length;
    offset = 0;
    if (size == 0) break;
  }
  if (size > 0) result.push_back(Piece::missing(size));
  return result;
}

Bytes load_pieces(const std::vector<Piece>& pieces, Storage& storage) {
  Bytes bytes;
  for (const Piece& piece : pieces) {
    if (piece.size > kLargestValue)
      fail("the value has {}, and the limit is {}", size_text(piece.size), size_text(kLargestValue));
    switch (piece.kind) {
      case Piece::Kind::kMissing: throw Unavailable::optimised_out();
      case Piece::Kind::kKnown: append(bytes, piece.known); break;
      case Piece::Kind::kMemory:
        append(bytes, storage.read({piece.address, static_cast<std::uint32_t>(piece.size), piece.space}));
        break;
      case Piece::Kind::kRegister: {
        const std::uint32_t word = storage.read(piece.holder);
        append(bytes, ByteReader(bytes_of(word), "a register").seek(piece.address).take(piece.size));
      }
    }
  }
  return bytes;
}

template <typename Number>
Number number_in(ByteView bytes) {
  return ByteReader(bytes, "a value").read_versioned<Number>(bytes.size());
}

std::uint64_t extended(std::uint64_t word, std::uint64_t bits, bool is_signed) {
  if (bits == 0 || bits >= 64) return word;
  const std::uint64_t at_top = word << (64 - bits);
  return is_signed ? static_cast<std::uint64_t>(static_cast<std::int64_t>(at_top) >> (64 - bits))
                   : at_top >> (64 - bits);
}

}  // namespace

Value Value::of(const Type& type, std::uint64_t word) {
  return {&type, {Piece::of(bytes_of(word).first(std::min<std::uint64_t>(type.size, sizeof word)))}};
}

Value Value::part(const Type& part_type, std::uint64_t offset) const {
  return {&part_type, slice(pieces, offset, part_type.size)};
}

Value Value::member(const Type::Member& wanted) const {
  if (wanted.bits == 0) return part(*wanted.type, wanted.offset);
  return {wanted.type, slice(pieces, wanted.offset, (wanted.first_bit + wanted.bits + 7) / 8), wanted.first_bit,
          wanted.bits};
}

Bytes load(const Value& value, Storage& storage) {
  Bytes bytes = load_pieces(value.pieces, storage);
  if (value.bits == 0) return bytes;
  const auto word = static_cast<std::uint64_t>(number_in<Wide>(bytes) >> value.first_bit);
  return Value::of(*value.type, extended(word, value.bits, value.type->is_signed())).pieces.front().known;
}

std::uint64_t load_word(const Value& value, Storage& storage) {
  if (value.type->size > 8) fail("{} is too wide to compute with", value.type->name);
  return extended(number_in<std::uint64_t>(load(value, storage)), 8 * value.type->size, value.type->is_signed());
}

void store(const Value& target, ByteView bytes, Storage& storage) {
  for (const Piece& piece : target.pieces) {
    if (piece.kind == Piece::Kind::kMissing) throw Unavailable::optimised_out();
    if (piece.kind == Piece::Kind::kKnown) fail("this is not in a register or in memory, so it cannot be assigned to");
  }
  Wide merged = 0;
  if (target.bits != 0) {
    const Wide mask = ((Wide{1} << target.bits) - 1) << target.first_bit;
    merged = (number_in<Wide>(load_pieces(target.pieces, storage)) & ~mask) |
             (number_in<Wide>(bytes) << target.first_bit & mask);
    bytes = bytes_of(merged);
  }
  ByteReader source(bytes, "the new value");
  for (const Piece& piece : target.pieces) {
    const ByteView part = source.take(piece.size);
    if (piece.kind == Piece::Kind::kMemory) {
      storage.write(piece.space, piece.address, part);
      continue;
    }
    // A narrow variable has the register, or half of it, to itself, and the code counts on its extension.
    const bool is_alone = target.pieces.size() == 1 && target.bits == 0 && piece.address == 0 && piece.size < 4;
    const std::uint64_t length = is_alone ? std::max<std::uint64_t>(piece.size, 2) : piece.size;
    const std::uint64_t mask = ((std::uint64_t{1} << (8 * length)) - 1) << (8 * piece.address);
    const std::uint64_t word = extended(number_in<std::uint64_t>(part), 8 * piece.size, target.type->is_signed())
                               << (8 * piece.address);
    storage.write(piece.holder, static_cast<std::uint32_t>((storage.read(piece.holder) & ~mask) | (word & mask)));
  }
}

Value settled(const Value& value, Storage& storage) {
  try {
    return value.type->size != 0 ? Value{value.type, {Piece::of(load(value, storage))}} : value;
  } catch (const Failure&) {
    return value;
  }
}

Value pointee(const Value& pointer, Storage& storage) {
  const Type& type = pointer.type->plain();
  return Value::at(*type.target, type.space, load_word(pointer, storage));
}

}  // namespace warpsight::expr
