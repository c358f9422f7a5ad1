#include "core/render/text.h"
#include "core/report/json.h"
#include "support.h"

namespace warpsight {
namespace {

TEST(Report, ReadsBackFromItsJson) {
  for (const char* name : {"calls", "assert", "misaligned", "exited"}) {
    const Report report = report_of(*fixture(name));
    EXPECT_TRUE(report_from_json(report_json(report)) == report) << name;
  }
}

TEST(Report, RefusesOtherJson) {
  EXPECT_TRUE(failure_of([] { report_from_json("[1,"); }).starts_with("this is not a warpsight report"));
  EXPECT_TRUE(failure_of([] { report_from_json(R"({"schema": 2})"); }).starts_with("the report has schema 2"));
}

TEST(Report, GivesAModuleTheSameIdInEveryProcess) {
  const auto module_of = [](const char* name) {
    return report_of(*fixture(name)).kernels.at(0).groups.at(0).frames.at(0).module;
  };
  EXPECT_EQ(module_of("calls"), module_of("two"));
  EXPECT_NE(module_of("calls"), module_of("calls-debug"));
}

TEST(Report, FoldsWhatIsLongUnlessFull) {
  Report report = report_of(*fixture("two"));
  std::vector<Group>& groups = report.kernels[0].groups;
  groups.resize(20, groups[0]);
  groups.back().threads = 7;
  SourceFiles sources;
  const std::string folded = report_text(report, sources, {});
  EXPECT_NE(folded.find("shaped<...>"), std::string::npos);
  EXPECT_NE(folded.find("14 more groups"), std::string::npos);
  EXPECT_NE(folded.find("7 threads"), std::string::npos);
  EXPECT_NE(report_text(report, sources, {true, false}).find("shaped<int, 4>"), std::string::npos);
}

}  // namespace
}  // namespace warpsight
