#include "core/expr/arithmetic.h"

#include <algorithm>
#include <cmath>
#include <compare>

#include "core/expr/floats.h"

namespace warpsight::expr {
namespace {

using enum Type::Kind;

bool is_integer(const Type& type) { return type.is(kSigned) || type.is(kUnsigned) || type.is(kBool) || type.is(kEnum); }

void require_scalar(const Type& type) {
  if (!is_integer(type) && !type.is(kFloat) && !type.is(kPointer)) fail("{} is not a number or a pointer", type.name);
}

double real_of(const Value& value, Storage& storage) {
  require_scalar(*value.type);
  const std::uint64_t word = load_word(value, storage);
  if (value.type->is(kFloat)) return decode_float(*value.type, word);
  return value.type->is_signed() ? static_cast<double>(static_cast<std::int64_t>(word)) : static_cast<double>(word);
}

const Type& common_type(const Type& left, const Type& right) {
  require_scalar(left);
  require_scalar(right);
  const auto either = [&](auto test) { return test(left) || test(right); };
  if (either([](const Type& type) { return type.is(kFloat); }))
    return builtin_type(either([](const Type& type) { return type.is(kFloat) && type.size == 8; }) ? "double"
                                                                                                   : "float");
  const std::uint64_t size = std::max({left.size, right.size, std::uint64_t{4}});
  const bool is_unsigned =
      either([size](const Type& type) { return type.size == size && (type.is(kUnsigned) || type.is(kPointer)); });
  if (size == 4) return builtin_type(is_unsigned ? "unsigned int" : "int");
  return builtin_type(is_unsigned ? "unsigned long" : "long");
}

Value truth(bool value) { return Value::of(builtin_type("bool"), value ? 1 : 0); }

std::optional<Value> compared(std::string_view sign, std::partial_ordering order) {
  if (sign == "==") return truth(std::is_eq(order));
  if (sign == "!=") return truth(std::is_neq(order));
  if (sign == "<") return truth(std::is_lt(order));
  if (sign == "<=") return truth(std::is_lteq(order));
  if (sign == ">") return truth(std::is_gt(order));
  if (sign == ">=") return truth(std::is_gteq(order));
  return std::nullopt;
}

Value apply_to_reals(std::string_view sign, const Type& type, double a, double b) {
  if (std::optional<Value> answer = compared(sign, a <=> b)) return *answer;
  if (sign.find_first_of("+-*/") != 0) fail("{} needs integers", sign);
  return Value::of(type, encode_float(type, sign == "+" ? a + b : sign == "-" ? a - b : sign == "*" ? a * b : a / b));
}

std::uint64_t divided(bool wants_rest, bool is_signed, std::uint64_t a, std::uint64_t b) {
  if (b == 0) fail("this divides by zero");
  if (!is_signed) return wants_rest ? a % b : a / b;
  const auto top = static_cast<std::int64_t>(a);
  const auto bottom = static_cast<std::int64_t>(b);
  if (bottom == -1) return wants_rest ? 0 : -a;
  return wants_rest ? top % bottom : top / bottom;
}

Value apply_to_integers(std::string_view sign, const Type& type, std::uint64_t a, std::uint64_t b) {
  const bool is_signed = type.is_signed();
  if (std::optional<Value> answer =
          compared(sign, is_signed ? static_cast<std::int64_t>(a) <=> static_cast<std::int64_t>(b) : a <=> b))
    return *answer;
  if (sign.size() == 2 && b >= 8 * type.size)
    fail("a shift of {} must be by 0 to {} bits", type.name, (8 * type.size) - 1);
  switch (sign.front()) {
    case '+': return Value::of(type, a + b);
    case '-': return Value::of(type, a - b);
    case '*': return Value::of(type, a * b);
    case '&': return Value::of(type, a & b);
    case '|': return Value::of(type, a | b);
    case '^': return Value::of(type, a ^ b);
    case '<': return Value::of(type, a << b);
    case '>':
      return Value::of(type, is_signed ? static_cast<std::uint64_t>(static_cast<std::int64_t>(a) >> b) : a >> b);
    default: return Value::of(type, divided(sign == "%", is_signed, a, b));
  }
}

Value apply_to_pointer(std::string_view sign, const Value& pointer, const Value& other, Storage& storage) {
  const std::uint64_t stride = std::max<std::uint64_t>(pointer.type->plain().target->size, 1);
  const std::uint64_t address = load_word(pointer, storage);
  if (sign == "-" && other.type->is(kPointer))
    return Value::of(builtin_type("long"), divided(false, true, address - load_word(other, storage), stride));
  const std::uint64_t distance = static_cast<std::uint64_t>(integer_of(other, storage)) * stride;
  return Value::of(*pointer.type, sign == "+" ? address + distance : address - distance);
}

}  // namespace

Value decayed(const Value& value) {
  const Piece* memory = value.type->is(kArray) ? value.memory() : nullptr;
  return memory != nullptr ? Value::of(value.type->plain().target->pointer(memory->space), memory->address) : value;
}

Value converted(const Value& value, const Type& type, Storage& storage) {
  if (type.is(kRecord) || type.is(kArray)) {
    if (type.size > value.type->size && value.memory() == nullptr)
      fail("{} cannot be made into {}", value.type->name, type.name);
    return value.part(type, 0);
  }
  const Value source = decayed(value);
  require_scalar(type);
  require_scalar(*source.type);
  if (type.is(kBool)) return Value::of(type, is_true(source, storage) ? 1 : 0);
  if (type.is(kFloat)) return Value::of(type, encode_float(type, real_of(source, storage)));
  if (type.size > 8) fail("{} is too wide to compute with", type.name);
  if (!source.type->is(kFloat)) return Value::of(type, load_word(source, storage));
  const double number = real_of(source, storage);
  if (std::isnan(number) || number < -0x1p63 || number >= 0x1p64) fail("{} does not fit in {}", number, type.name);
  return Value::of(type, number < 0 ? static_cast<std::uint64_t>(static_cast<std::int64_t>(number))
                                    : static_cast<std::uint64_t>(number));
}

bool is_true(const Value& value, Storage& storage) { return real_of(decayed(value), storage) != 0; }

std::int64_t integer_of(const Value& value, Storage& storage) {
  if (!is_integer(*value.type)) fail("an integer is needed here, and this is {}", value.type->name);
  return static_cast<std::int64_t>(load_word(value, storage));
}

Value apply(char sign, const Value& operand, Storage& storage) {
  if (sign == '!') return truth(!is_true(operand, storage));
  const Type& type = common_type(*operand.type, *operand.type);
  if (sign == '~') return Value::of(type, ~static_cast<std::uint64_t>(integer_of(operand, storage)));
  if (sign == '+') return converted(operand, type, storage);
  return Value::of(type,
                   type.is(kFloat) ? encode_float(type, -real_of(operand, storage)) : -load_word(operand, storage));
}

Value apply(std::string_view sign, const Value& left, const Value& right, Storage& storage) {
  const Value a = decayed(left);
  const Value b = decayed(right);
  if ((sign == "+" || sign == "-") && a.type->is(kPointer)) return apply_to_pointer(sign, a, b, storage);
  if (sign == "+" && b.type->is(kPointer)) return apply_to_pointer(sign, b, a, storage);
  const bool is_shift = sign == "<<" || sign == ">>";
  const Type& type = common_type(*a.type, is_shift ? *a.type : *b.type);
  const Value first = converted(a, type, storage);
  if (type.is(kFloat))
    return apply_to_reals(sign, type, real_of(first, storage), real_of(converted(b, type, storage), storage));
  return apply_to_integers(sign, type, load_word(first, storage),
                           is_shift ? integer_of(b, storage) : load_word(converted(b, type, storage), storage));
}

}  // namespace warpsight::expr
