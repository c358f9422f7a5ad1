#include "core/cubin/section_addresses.h"
#include "core/debugger/debugger.h"
#include "support.h"

namespace warpsight {
namespace {

// Whatever is done to the debug information, each variable has a value or a reason, and nothing crashes or hangs.
TEST(DebugInfo, MayBeDamaged) {
  const auto dump = fixture("values");
  const ByteView whole = dump->bytes().view;
  const Cubin cubin(dump->image(std::ranges::max(dump->modules(), {}, &Module::size)));
  Bytes bytes(whole.begin(), whole.end());
  std::size_t read = 0;
  check_property([&] {
    const ByteView section = cubin.section(*rc::gen::element(".debug_info", ".debug_info", ".debug_abbrev",
                                                             ".debug_loc", ".debug_frame", ".nv_debug_info_reg_sass"));
    std::uint8_t* start = &bytes[section.data() - whole.data()];
    for (int i = 0; i < 8; i++) start[any_below(section.size())] = static_cast<std::uint8_t>(any_below(256));
    DumpFile damaged({bytes, nullptr}, "the dump");
    Debuggee debuggee(damaged, nullptr);
    KeptValues kept;
    const Thread thread = debuggee.warps().front();
    for (const StackFrame& frame : debuggee.stack(thread)) {
      failure_of([&] {
        FrameScope scope(debuggee, kept, thread, frame.physical, frame.inlined);
        for (const FrameScope::Named& local : scope.locals()) read += scope.text_of(local).starts_with('<') ? 0 : 1;
        scope.find("kGreen");
      });
    }
    std::ranges::copy(section, start);
  });
  EXPECT_GT(read, 1000);
}

TEST(SectionAddresses, ComeBackFromTheSymbols) {
  const auto dump = fixture("values");
  const ByteView whole = dump->image(std::ranges::max(dump->modules(), {}, &Module::size)).view;
  const ElfSections sections(whole, "the image");
  const std::uint64_t headers = ByteReader(whole, "the image").read<Elf64_Ehdr>().e_shoff;
  Bytes image(whole.begin(), whole.end());
  for (std::uint32_t index = 0; index < sections.size(); index++) {
    if ((sections[index].sh_flags & SHF_EXECINSTR) != 0)
      std::fill_n(&image[headers + (index * sizeof(Elf64_Shdr)) + offsetof(Elf64_Shdr, sh_addr)], 8, 0);
  }
  EXPECT_TRUE(Cubin(SharedBytes::own(image)).functions().empty());
  restore_section_addresses(image);
  EXPECT_TRUE(std::ranges::equal(image, whole));
}

std::vector<std::string> places_of(const std::string& fixture_name, std::string_view text) {
  const auto dump = fixture(fixture_name);
  CodeMap code(*dump);
  std::vector<std::string> places;
  for (const Module& module : code.modules()) {
    for (const Site& site : find_sites(*code.symbols_of(module), {}, Location::parse(text, {})))
      places.push_back(site.source.function.value_or("?"));
  }
  return places;
}

TEST(Location, FindsAFunctionByAnyOfItsNames) {
  for (const char* name : {"weighed", "Particle::weighed", "geometry::Particle::weighed(float)",
                           "_ZNK8geometry8Particle7weighedEf", "debuggee.cu:weighed"})
    EXPECT_EQ(places_of("values", name), std::vector<std::string>{"geometry::Particle::weighed"}) << name;
  for (const char* name : {"eighed", "weighed(int)", "ebuggee.cu:66", "debuggee.cu:9999"})
    EXPECT_TRUE(places_of("values", name).empty()) << name;
  EXPECT_EQ(places_of("stuck", "wait_for_tile").at(0), "wait_for_tile");
}

}  // namespace
}  // namespace warpsight
