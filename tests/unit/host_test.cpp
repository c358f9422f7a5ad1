#include <fcntl.h>

#include "agent/protocol/host_records.h"
#include "agent/stacks/python_lines.h"
#include "agent/support/handle_map.h"
#include "base/descriptor.h"
#include "core/dump/host_section.h"
#include "core/render/text.h"
#include "core/report/json.h"
#include "os/symbolize/host_capture.h"
#include "os/symbolize/host_object.h"
#include "support.h"

namespace warpsight {
namespace {

// A real snapshot of `origins freed`, with version 1 of the section on the host. It is never recorded again.
std::unique_ptr<DumpFile> snapshot() { return DumpFile::open(FIXTURES "/host-1/freed.core.zst"); }

void damage(std::span<std::uint8_t> bytes) {
  for (std::size_t left = 1 + any_below(8); left > 0; left--) bytes[any_below(bytes.size())] = any_below(256);
}

Bytes random_bytes(std::size_t most) {
  Bytes bytes(any_below(most));
  for (std::uint8_t& byte : bytes) byte = any_below(256);
  return bytes;
}

TEST(HostSection, OfVersion1StillNamesTheLaunchAndTheMemory) {
  const auto dump = snapshot();
  ReportMaker maker(*dump, CallerDetail::kExact);
  Disassembler disassembler;
  maker.explain_faults(disassembler);
  const Report report = maker.finish(dump->host().get());
  SourceFiles sources;
  const std::string text = report_text(report, sources, {});
  EXPECT_NE(text.find("It was launched from origins.cu:154,"), std::string::npos) << text;
  EXPECT_NE(text.find("40 bytes into the 4.0 MiB block allocated at origins.cu:140, freed at origins.cu:153"),
            std::string::npos);
  EXPECT_TRUE(report_from_json(report_json(report)) == report);
}

HostState decoded(const std::vector<HostSection>& sections) {
  const auto find = [&sections](std::uint32_t type) {
    const auto found = std::ranges::find(sections, type, &HostSection::type);
    return found != sections.end() ? std::optional<ByteView>(found->content) : std::nullopt;
  };
  return decode_host_sections(find, "it").value_or(HostState());
}

// Damages the section at that place among those of the snapshot.
void check_section(DumpFile& dump, std::size_t place) {
  const std::vector<HostSection> whole = encode_host_sections(*dump.host());
  EXPECT_EQ(encode_host_sections(decoded(whole)).at(place).content, whole.at(place).content);
  ReportMaker maker(dump, CallerDetail::kExact);
  Disassembler disassembler;
  maker.explain_faults(disassembler);
  const Report report = maker.finish(dump.host().get());
  EXPECT_TRUE(report_from_json(report_json(report)) == report);
  check_property([&] {
    std::vector<HostSection> sections(whole.begin(), whole.begin() + static_cast<std::ptrdiff_t>(place) + 1);
    damage(sections.back().content);
    SourceFiles sources;
    failure_of([&] {
      const HostState damaged = decoded(sections);
      RC_ASSERT(!report_text(maker.finish(&damaged), sources, {true, false}).empty());
    });
  });
}

TEST(HostSections, ReadBackOrFailCleanlyWhenDamaged) {
  check_section(*snapshot(), 0);
  check_section(*DumpFile::open(FIXTURES "/details-1/backward.core.zst"), 1);
  check_section(*DumpFile::open(FIXTURES "/collectives-1/linked.core.zst"), 2);
}

TEST(HostRecords, OfAnyContentDecodeOrFailCleanly) {
  check_property([] {
    Bytes records;
    for (std::size_t left = any_below(6); left > 0; left--) {
      Bytes body = random_bytes(120);
      // Small numbers make the records name each other.
      for (std::size_t at = 0; at < body.size(); at++) body[at] = at % 8 == 0 ? body[at] % 3 : 0;
      append(records, bytes_of(protocol::Header{static_cast<protocol::Tag>(any_below(15)),
                                                static_cast<std::uint32_t>(body.size())}));
      append(records, body);
    }
    failure_of([&] { RC_ASSERT(!decode_host({0, SharedBytes::own(records), ""}).stacks.empty()); });
  });
}

TEST(HostObject, NamesFunctionsAndSurvivesDamagedDebugInformation) {
  const SharedBytes file = map_file(Descriptor(open(LAUNCHER, O_RDONLY)).get(), LAUNCHER);
  const ElfSections sections(file.view, LAUNCHER);
  std::vector<Elf64_Shdr> tables;
  InlineChains wanted;
  for (std::uint32_t index = 0; index < sections.size(); index++) {
    const Elf64_Shdr section = sections[index];
    const std::string_view name = sections.name_of(section);
    if (name == ".symtab" || name == ".debug_abbrev" || name == ".debug_info" || name == ".debug_line" ||
        name == ".debug_rnglists")
      tables.push_back(section);
    for (std::uint64_t at = 0; name == ".text" && at < section.sh_size; at += 64) wanted[section.sh_addr + at];
  }
  InlineChains chains = wanted;
  HostObject(memory_file(file.view)).describe(chains, true);
  EXPECT_TRUE(std::ranges::any_of(chains, [](const auto& one) {
    return one.second.back().function == "main" && one.second.back().file.ends_with("launcher.cpp");
  }));
  check_property([&] {
    Bytes bytes(file.view.begin(), file.view.end());
    const Elf64_Shdr& table = tables[any_below(tables.size())];
    damage(std::span(bytes).subspan(table.sh_offset, std::min<std::size_t>(table.sh_size, 1 + any_below(4096))));
    chains = {{std::next(wanted.begin(), any_below(wanted.size()))->first, {}}};
    HostObject(memory_file(bytes)).describe(chains, true);
    RC_ASSERT(std::ranges::none_of(chains, [](const auto& one) { return one.second.empty(); }));
  });
}

TEST(HostProfile, GivesTheVerdictItsLineWhenOnlyTheLastMomentDiffers) {
  HostState host;
  for (const std::uint32_t line : {10U, 20U}) {
    host.stacks.push_back({static_cast<std::uint32_t>(host.frames.size())});
    host.frames.push_back({Language::kPython, "train", "train.py", line, {}});
  }
  const auto at = [](HostState::StackIndex stack) {
    return std::vector<HostState::Thread>{{7, "python", ThreadState::kBlocked, "", 0, false, stack}};
  };
  host.samples.assign(3, at(1));
  host.threads = at(2);
  const Verdict verdict =
      report_without_gpu({}, host, VerdictKind::kProgressing, "Not hung.").verdict.value_or(Verdict());
  EXPECT_EQ(verdict.line, 10U);
  EXPECT_EQ(verdict.summary, "Not hung. Host thread 7 was at train.py:10 in 3 of 4 samples.");
}

TEST(PythonLines, EndOnAnyTable) {
  check_property([] {
    const Bytes table = random_bytes(40);
    std::size_t at = 0;
    const auto next = [&] { return at++ < table.size() ? table[at - 1] : -1; };
    constexpr std::uint64_t kPastTheCode = 1 << 20;
    RC_ASSERT(agent::line_in_pairs(next, 7, kPastTheCode) == 0U);
    at = 0;
    RC_ASSERT(agent::line_in_locations(next, 7, kPastTheCode) == 0U);
    RC_ASSERT(at <= table.size() + 8);
  });
}

TEST(HandleMap, AgreesWithAMap) {
  check_property([] {
    agent::HandleMap<std::uint64_t, 16> small;
    std::map<std::uint64_t, std::uint64_t> model;
    for (std::uint64_t step = 0; step < 60; step++) {
      const std::uint64_t key = 1 + any_below(20);
      if (step % 3 == 2) {
        small.erase(key);
        model.erase(key);
      } else if (small.set(key, step)) {
        model[key] = step;
      } else {
        RC_ASSERT(model.size() == 12U);
      }
    }
    small.erase_if([](std::uint64_t value) { return value % 2 == 0; });
    std::erase_if(model, [](const auto& one) { return one.second % 2 == 0; });
    for (std::uint64_t key = 1; key <= 20; key++)
      RC_ASSERT((model.contains(key) ? small.find(key) != nullptr && *small.find(key) == model[key]
                                     : small.find(key) == nullptr));
  });
}

}  // namespace
}  // namespace warpsight
