#include "base/text.h"

#include "base/byte_reader.h"
#include "core/cubin/names.h"
#include "support.h"

namespace warpsight {
namespace {

using namespace std::chrono_literals;

TEST(Printable, EscapesWhatATerminalWouldActOn) {
  EXPECT_EQ(printable("a\x1b[2Jb\n"), "a\\x1b[2Jb\\x0a");
  EXPECT_EQ(printable("\xc2\x9b"), "\\xc2\\x9b");
  EXPECT_EQ(printable(std::string{'\xe2', '\x80', '\xae'}), "\\xe2\\x80\\xae");
  EXPECT_EQ(printable("\xc0\x9b\xff"), "\\xc0\\x9b\\xff");
  EXPECT_EQ(printable("größe_核"), "größe_核");
}

TEST(Printable, LeavesNoControlByteAndIsStable) {
  check_property([](const std::string& text) {
    const std::string safe = printable(text);
    RC_ASSERT(std::ranges::none_of(safe, [](unsigned char c) { return c < 0x20 || c == 0x7f; }));
    RC_ASSERT(printable(safe) == safe);
  });
}

TEST(Duration, ReadsWhatPeopleType) {
  EXPECT_EQ(parse_duration("90"), 90s);
  EXPECT_EQ(parse_duration(" 1.5 s\r\n"), 1500ms);
  EXPECT_EQ(parse_duration("200ms"), 200ms);
  EXPECT_EQ(parse_duration("10min"), 10min);
  EXPECT_EQ(parse_duration("2h"), 2h);
  for (const char* wrong : {"", "s", "1,5s", "-1", "0", "nan", "inf", "1e99", "5 days", "1m30s"}) {
    EXPECT_THROW(parse_duration(wrong), Failure) << wrong;
  }
}

TEST(Duration, IsInRangeOrRefused) {
  check_property([] {
    const auto text = *rc::gen::container<std::string>(rc::gen::elementOf(std::string("0123456789.-e smh")));
    std::chrono::milliseconds value = 1ms;
    failure_of([&] { value = parse_duration(text); });
    RC_ASSERT(value >= 1ms && value <= 720h);
  });
}

TEST(Numbers, AreWrittenForPeople) {
  EXPECT_EQ(counted(270336, "thread"), "270,336 threads");
  EXPECT_EQ(counted(1, "warp"), "1 warp");
  EXPECT_EQ(size_text(3 << 19), "1.5 MiB");
}

TEST(ByteReader, ReadsLebAndNamesThePlaceOfAnOverrun) {
  const Bytes bytes{0xe5, 0x8e, 0x26, 0x7f, 'a'};
  ByteReader reader(bytes, "the table");
  EXPECT_EQ(reader.uleb(), 624485);
  EXPECT_EQ(reader.sleb(), -1);
  EXPECT_EQ(failure_of([&] { reader.c_string(); }), "the table is damaged at offset 0x4: a string has no end");
  EXPECT_THROW(reader.take(-1), Failure);
}

TEST(Names, FoldTemplatesButNotOperators) {
  EXPECT_EQ(fold_templates("a::B<c<int>, (1>2)>::f<x>", "<...>"), "a::B<...>::f<...>");
  EXPECT_EQ(fold_templates("Less<int>::operator<", ""), "Less::operator<");
  EXPECT_EQ(fold_templates("P<int>::operator->", ""), "P::operator->");
  EXPECT_EQ(fold_templates("f(A<int>)::{lambda(int)#1}::operator()", ""), "f(A)::{lambda(int)#1}::operator()");
}

TEST(Names, DemangleBeyondLibstdcxxsLimit) {
  std::string symbol = "_Z6kernelI";
  for (int i = 0; i < 300; i++) symbol += "3abc";
  EXPECT_EQ(fold_templates(demangled_name(symbol + "EvPf"), ""), "kernel");
  EXPECT_EQ(demangled_name("triton_kernel"), "triton_kernel");
  EXPECT_EQ(demangled_name("_ZN39_INTERNAL_6bec477a_9_faults_cu_922b2f419atomicAddEPii"), "atomicAdd");
}

TEST(Names, GiveUpOnANameThatGrowsExponentially) {
  std::string symbol = "_Z1f1AIiiE";
  for (const char previous : std::string_view("0123456789ABCDEFGHIJKLMNOPQRSTUVW"))
    symbol += std::format("S_IS{0}_S{0}_E", previous);
  EXPECT_TRUE(parameter_types(symbol).empty());
}

TEST(Names, SplitParametersAtTheTopLevelOnly) {
  EXPECT_EQ(parameter_types("_Z1kPKf4PairIifEPFviiE"),
            (std::vector<std::string>{"float const*", "Pair<int, float>", "void (*)(int, int)"}));
  EXPECT_TRUE(parameter_types("_Z1kv").empty());
}

}  // namespace
}  // namespace warpsight
