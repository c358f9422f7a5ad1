#pragma once

#include <optional>
#include <vector>

#include "base/failure.h"
#include "core/cubin/type.h"
#include "core/model/register.h"

namespace warpsight::expr {

// A value that exists in the source, but cannot be had.
class Unavailable : public Failure {
 public:
  static Unavailable optimised_out() { return Unavailable{"optimised out"}; }
  static Unavailable not_in_dump() { return Unavailable{"not in this dump"}; }
  static Unavailable unreadable(std::string_view what) { return Unavailable{std::format("unreadable: {}", what)}; }

 private:
  explicit Unavailable(const std::string& why) : Failure(why) {}
};

// Where some bytes of a value are. A 64-bit variable is often in two registers that are not neighbours.
struct Piece {
  enum class Kind : std::uint8_t { kMissing, kKnown, kMemory, kRegister };

  Kind kind{};
  std::uint64_t size = 0;
  std::uint64_t address = 0;  // Or the first byte within the register.
  Space space{};
  Register holder;
  Bytes known;

  static Piece missing(std::uint64_t size) { return {Kind::kMissing, size, 0, {}, {}, {}}; }
  static Piece of(ByteView bytes) { return {Kind::kKnown, bytes.size(), 0, {}, {}, {bytes.begin(), bytes.end()}}; }
  static Piece in_memory(Space space, std::uint64_t address, std::uint64_t size) {
    return {Kind::kMemory, size, address, space, {}, {}};
  }
  static Piece in_register(Register holder) { return {Kind::kRegister, 4, 0, {}, holder, {}}; }
};

// Nothing is read until it is needed, so a part can be had when the whole cannot.
struct Value {
  const Type* type = nullptr;
  std::vector<Piece> pieces;
  std::uint32_t first_bit = 0;
  std::uint32_t bits = 0;  // Not 0 for a bit-field.

  // `type` at the low end of `word`.
  static Value of(const Type& type, std::uint64_t word);
  static Value at(const Type& type, Space space, std::uint64_t address) {
    return {&type, {Piece::in_memory(space, address, type.size)}};
  }

  Value part(const Type& part_type, std::uint64_t offset) const;
  Value member(const Type::Member& wanted) const;
  // Null unless all of it is in one stretch of memory.
  const Piece* memory() const {
    return pieces.size() == 1 && pieces.front().kind == Piece::Kind::kMemory && bits == 0 ? pieces.data() : nullptr;
  }
};

// A thread's storage. Reads throw Unavailable.
class Storage {
 public:
  virtual ~Storage() = default;
  virtual Bytes read(MemoryRange range) = 0;
  virtual std::uint32_t read(Register source) = 0;
  virtual void write(Space space, std::uint64_t address, ByteView bytes) = 0;
  virtual void write(Register target, std::uint32_t word) = 0;
};

constexpr std::uint64_t kLargestValue = 1 << 20;

Bytes load(const Value& value, Storage& storage);
// An integer, pointer or float of at most 8 bytes. Signed ones are extended.
std::uint64_t load_word(const Value& value, Storage& storage);
void store(const Value& target, ByteView bytes, Storage& storage);

// The same value, read now, so that it stays as it is. If that fails, it comes back unread.
Value settled(const Value& value, Storage& storage);

// What a pointer or reference points to.
Value pointee(const Value& pointer, Storage& storage);

}  // namespace warpsight::expr
