#include <cmath>

#include "core/debugger/focus_choice.h"
#include "core/debugger/location.h"
#include "core/debugger/log_message.h"
#include "core/expr/floats.h"
#include "core/expr/format.h"
#include "support.h"

namespace warpsight::expr {
namespace {

// 64 bytes of memory at address 0, four registers, and the variables that a test names.
class Toy final : public Scope {
 public:
  std::optional<Value> find(std::string_view name) override {
    const auto found = variables.find(std::string(name));
    return found != variables.end() ? std::optional(found->second) : std::nullopt;
  }
  std::optional<Value> find_dollar(std::string_view) override { return std::nullopt; }
  bool set_dollar(std::string_view, const Value&) override { return false; }
  const Type* find_type(std::string_view) override { return nullptr; }
  std::string explain_missing(std::string_view) override { return "unknown"; }

  Bytes read(MemoryRange range) override {
    if (!memory.holds(range.address, range.size)) throw Unavailable::unreadable("outside");
    return {&memory.bytes[range.address], &memory.bytes[range.address] + range.size};
  }
  void write(Space, std::uint64_t address, ByteView bytes) override {
    if (!memory.holds(address, bytes.size())) fail("outside");
    std::ranges::copy(bytes, &memory.bytes[address]);
  }
  std::uint32_t read(Register source) override { return registers.at(source.number); }
  void write(Register target, std::uint32_t word) override { registers.at(target.number) = word; }

  std::string print(const std::string& text) { return text_or_problem(Expression::parse(text), *this); }

  MemoryRegion memory{0, Bytes(64)};
  std::array<std::uint32_t, 4> registers{};
  std::map<std::string, Value> variables;
};

Piece in_register(std::uint32_t number) { return Piece::in_register({Register::File::kGeneral, number}); }

TEST(Expression, FollowsTheRulesOfC) {
  const std::map<std::string, std::string> cases{
      {"1 + 2 * 3 - 4 / 2 % 3", "5"},
      {"1 << 2 + 1 | 1", "9"},
      {"-7 / 2", "-3"},
      {"-1 < 1u", "false"},
      {"-1 < 1l", "true"},
      {"0xffffffff + 1", "0"},
      {"4294967295 + 1", "4294967296"},
      {"010 + 0b11", "11"},
      {"-8 >> 1", "-4"},
      {"(char)200 + 0", "-56"},
      {"(unsigned char)-1", "255 '\\377'"},
      {"'\\n' + '\\x01'", "11"},
      {"1e-1f", "0.1"},
      {"1 / 4.0", "0.25"},
      {"(int)-2.9", "-2"},
      {"0 && 1 / 0", "false"},
      {"1 ? 2 : 0 ? 3 : 4", "2"},
      {"(long long)1 << 40", "1099511627776"},
      {"(int*)8 + 2", "0x10"},
      {"(double*)24 - (double*)8", "2"},
      {"sizeof(long unsigned int[3])", "24"},
      {"(-9223372036854775807 - 1) % -1", "0"},
      {"1 << 32", "<a shift of int must be by 0 to 31 bits>"},
      {"(int)1e30", "<1e+30 does not fit in int>"},
      {"*(short*)62@2", "{0, <unreadable: outside>}"},
      {"1 = 2", "<this is not in a register or in memory, so it cannot be assigned to>"},
  };
  for (const auto& [text, expected] : cases) EXPECT_EQ(Toy().print(text), expected) << text;
}

// The text of a random sum, with the value that the compiler's own arithmetic gives it.
std::pair<std::string, std::uint32_t> any_arithmetic(int depth) {
  if (depth == 0 || any_below(4) == 0) {
    const auto number = static_cast<std::uint32_t>(any_below(2) == 0 ? any_below(9) : any_below(1ULL << 32));
    return {std::format("{}u", number), number};
  }
  const auto [left, a] = any_arithmetic(depth - 1);
  const auto [right, b] = any_arithmetic(depth - 1);
  const std::vector<std::pair<std::string, std::uint32_t>> choices{{"({} + {})", a + b},
                                                                   {"({}-{})", a - b},
                                                                   {"({} * ~{})", a * ~b},
                                                                   {"({} / ({} | 1))", a / (b | 1)},
                                                                   {"({} >> ({} & 31))", a >> (b & 31)},
                                                                   {"({0} ^ {1} & 255)", a ^ (b & 255)},
                                                                   {"(unsigned)({} < {})", a < b ? 1 : 0},
                                                                   {"({} ? -{} : 3u)", a != 0 ? -b : 3}};
  const auto& [form, value] = choices[any_below(choices.size())];
  return {std::vformat(form, std::make_format_args(left, right)), value};
}

TEST(Expression, ComputesAsTheCompilerDoes) {
  check_property([] {
    const auto [text, value] = any_arithmetic(4);
    RC_ASSERT(Toy().print(text) == std::to_string(value));
  });
}

TEST(Expression, AnyTextGivesAValueOrPointsAtAMistakeWithinIt) {
  const std::vector<std::string> pieces{"(",  ")",        "[",  "]",    "*",  "&",  "@",  "shared", "int",    "float4",
                                        "<",  ">",        ">>", "=",    "+=", "?",  ":",  "::",     "x",      ".",
                                        "->", "1",        "0x", "1e",   "'",  "\\", "$",  "$$",     "sizeof", " ",
                                        "-",  "blockIdx", ",",  "\xff", "{",  "}",  "\"", "%"};
  check_property([&] {
    for (int round = 0; round < 30; round++) {
      std::string text;
      for (std::size_t left = any_below(9); left > 0; left--) text += pieces[any_below(pieces.size())];
      Toy toy;
      toy.variables["x"] = Value::at(builtin_type("int4").array(2), Space::kGlobal, 0);
      try {
        format(evaluate(Expression::parse(text), toy), toy);
      } catch (const Mistake& mistake) {
        RC_ASSERT(mistake.position() <= text.size());
      } catch (const Unavailable&) {
        continue;
      }
      failure_of([&] { LogMessage::from_braces(text).text_in(toy); });
      failure_of([&] { LogMessage::from_printf('"' + text + "\", x").text_in(toy); });
      failure_of([&] { Location::parse(text, "a.cu"); });
      failure_of([&] { FocusChoice::parse("block " + text); });
    }
  });
}

TEST(Expression, RefusesWhatIsPastItsLimits) {
  std::string sum = "1";
  for (int i = 0; i < 99; i++) sum += "+1";
  EXPECT_EQ(Toy().print(sum), "100");
  for (const std::string& text : {sum + "+1", std::string(2000, '(') + "1", std::string(4000, '-') + "1"})
    EXPECT_EQ(failure_of([&] { Expression::parse(text); }), "the expression is nested more than 100 deep");
  EXPECT_EQ(failure_of([] { Expression::parse(std::string(5000, '1')); }),
            "the expression has 5,000 characters, and the limit is 4,096");
}

TEST(Value, LiesInPiecesThatAreReadAndWrittenApart) {
  Toy toy;
  toy.registers = {0x11111111, 0xaaaa2222, 0, 0x33333333};
  toy.variables["wide"] = {&builtin_type("long"), {in_register(3), Piece::in_memory(Space::kLocal, 8, 4)}};
  toy.variables["upper"] = Value{&builtin_type("int"), {in_register(1)}}.part(builtin_type("short"), 2);
  toy.variables["pair"] = {&builtin_type("int2"), {Piece::missing(4), in_register(0)}};
  EXPECT_EQ(toy.print("wide = 0x500000006"), "21474836486");
  EXPECT_EQ(toy.print("upper = -2"), "-2");
  EXPECT_EQ(toy.registers, (std::array<std::uint32_t, 4>{0x11111111, 0xfffe2222, 0, 6}));
  EXPECT_EQ(toy.memory.bytes[8], 5);
  EXPECT_EQ(toy.print("pair"), "{x = <optimised out>, y = 286331153}");
  EXPECT_EQ(toy.print("pair.x = 1"), "<optimised out>");
}

TEST(Floats, EverySmallOneReadsBackAndTiesGoToEven) {
  for (const char* name : {"half", "__nv_bfloat16", "__nv_fp8_e4m3", "__nv_fp8_e5m2"}) {
    const Type& type = builtin_type(name);
    for (std::uint64_t bits = 0; bits < 1ULL << (8 * type.size); bits += type.size == 1 ? 1 : 7) {
      if (const double number = decode_float(type, bits); std::isfinite(number)) {
        ASSERT_EQ(encode_float(type, number), bits) << name;
      }
    }
  }
  EXPECT_EQ(Toy().print("(__half)2049 + (__half)2051"), "4100");
  EXPECT_EQ(Toy().print("(__half)65519"), "65504");
  EXPECT_EQ(Toy().print("(__half)65520"), "inf");
  EXPECT_EQ(Toy().print("(__nv_fp8_e4m3)1e9"), "448");
  EXPECT_EQ(Toy().print("(__nv_fp8_e5m2)-1e9"), "-57344");
}

TEST(LogMessage, HasTwoForms) {
  Toy toy;
  EXPECT_EQ(LogMessage::from_braces("{{{1 + 1}}} {nothing}").text_in(toy), "{2} <unknown>");
  EXPECT_EQ(LogMessage::from_printf(R"("%d%%, \"%lx\"\n", 5, 255)").text_in(toy), "5%, \"0xff\"");
}

}  // namespace
}  // namespace warpsight::expr
