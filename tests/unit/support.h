#pragma once

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "base/failure.h"
#include "core/dump/dump_file.h"
#include "core/report/report.h"

namespace warpsight {

// Seeded, so that a failure repeats. RC_PARAMS chooses another seed or more cases.
template <typename Property>
void check_property(Property property) {
  setenv("RC_PARAMS", "seed=1 max_success=300 noshrink=1", 0);
  EXPECT_TRUE(rc::check(property));
}

// A number below `limit`, evenly, whatever size rapidcheck has reached.
inline std::size_t any_below(std::size_t limit) {
  return *rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, limit));
}

template <typename Work>
std::string failure_of(Work work) {
  try {
    work();
  } catch (const Failure& failure) {
    return failure.what();
  }
  return "no failure";
}

inline std::unique_ptr<DumpFile> fixture(const std::string& name) {
  return DumpFile::open(FIXTURES "/" + name + ".core.gz");
}

inline Report report_of(Inspect& target) {
  ReportMaker maker(target, CallerDetail::kSampledIfMany);
  Disassembler disassembler;
  maker.explain_faults(disassembler);
  return maker.finish();
}

}  // namespace warpsight
