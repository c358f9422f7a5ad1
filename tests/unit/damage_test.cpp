// Whatever is done to a dump or to a cubin in it, the result is a report or a Failure.
#include "base/descriptor.h"
#include "client/target/snapshot_selection.h"
#include "core/render/text.h"
#include "core/report/json.h"
#include "support.h"

namespace warpsight {
namespace {

class Damage : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    // Starting it for each case would take minutes.
    if (const char* chosen = std::getenv(kVariable)) saved_ = chosen;
    setenv(kVariable, "/nonexistent", 1);
  }
  void TearDown() override { setenv(kVariable, saved_.c_str(), 1); }

 private:
  static constexpr const char* kVariable = "WARPSIGHT_NVDISASM";
  std::string saved_;
};

void read_all_of(Bytes bytes) {
  failure_of([&] {
    DumpFile dump(SharedBytes::own(std::move(bytes)), "the dump");
    const Report report = report_of(dump);
    SourceFiles sources;
    const std::string text = report_text(report, sources, {true, false}) + report_json(report);
    RC_ASSERT(std::ranges::none_of(text, [](unsigned char c) { return c < 0x20 && c != '\n'; }));
    ReportMaker maker(dump, CallerDetail::kExact);
    write_dump(dump, select_for_snapshot(dump, maker.census(), maker.code()));
  });
}

// Changes a few bytes of each of some stretches, which lie within `whole`.
void damage_within(ByteView whole, const std::vector<ByteView>& stretches) {
  Bytes bytes(whole.begin(), whole.end());
  for (std::size_t left = 1 + any_below(6); left > 0; left--) {
    const ByteView stretch = stretches[any_below(stretches.size())];
    if (stretch.empty()) continue;
    const std::size_t at = stretch.data() - whole.data() + any_below(stretch.size());
    const auto value = static_cast<std::uint8_t>(*rc::gen::element<std::size_t>(0, 0xff, 0x80, 0x1b, any_below(256)));
    std::fill_n(&bytes[at], std::min(bytes.size() - at, 1 + any_below(4)), value);
  }
  read_all_of(std::move(bytes));
}

TEST_P(Damage, ToTheDumpsTables) {
  const auto dump = fixture(GetParam());
  const ByteView whole = dump->bytes().view;
  const ElfSections& sections = dump->tree().sections();
  const ByteView table = whole.last(sections.size() * sizeof(Elf64_Shdr));
  std::vector<ByteView> stretches{whole.first(sizeof(Elf64_Ehdr)), table, table.first(20 * sizeof(Elf64_Shdr))};
  std::set<std::uint32_t> types;
  for (std::uint32_t index = 0; index < sections.size(); index++) {
    if (sections[index].sh_size != 0 && types.insert(sections[index].sh_type).second)
      stretches.push_back(dump->tree().content(index));
  }
  check_property([&] { damage_within(whole, stretches); });
}

TEST_P(Damage, ToTheRunningModule) {
  const auto dump = fixture(GetParam());
  ReportMaker maker(*dump, CallerDetail::kExact);
  const SharedBytes image = maker.code().modules_in_use().at(0).second;
  const Cubin cubin(image);
  const auto header = ByteReader(image.view, "the image").read<Elf64_Ehdr>();
  std::vector<ByteView> stretches{image.view.first(sizeof header), image.view.subspan(header.e_shoff),
                                  cubin.code_of(cubin.functions().front()),
                                  cubin.section(std::format(".nv.info.{}", cubin.functions().front().symbol))};
  for (const char* name :
       {".symtab", ".strtab", ".debug_line", ".debug_str", ".debug_info", ".debug_abbrev", ".nv_debug_line_sass"}) {
    stretches.push_back(cubin.section(name));
  }
  check_property([&] { damage_within(dump->bytes().view, stretches); });
}

INSTANTIATE_TEST_SUITE_P(Fixtures, Damage, testing::Values("calls", "stuck", "trap", "twelve-deep-debug"));

TEST(Truncation, IsAlwaysNamed) {
  const std::string packed = read_text(FIXTURES "/load.core.gz").value_or("");
  const auto dump = fixture("load");
  check_property([&] {
    const ByteView whole = *rc::gen::element(bytes_in(packed), dump->bytes().view);
    const ByteView start = whole.first(4 + any_below(whole.size() - 4));
    RC_ASSERT(failure_of([&] { DumpFile({start, nullptr}, "it"); }).starts_with("it is cut short"));
  });
}

}  // namespace
}  // namespace warpsight
