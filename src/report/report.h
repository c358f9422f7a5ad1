#pragma once

#include "engine/census.h"
#include "engine/findings.h"
#include "symbols/disassembler.h"

namespace warpsight {

// Plain data that reads back from its JSON. docs/report.md describes the fields.
struct Report {
  struct Process {
    std::optional<std::int32_t> pid;
    std::optional<std::string> host;
    std::optional<std::string> command;

    bool operator==(const Process&) const = default;
  };
  struct Gpu {
    std::uint32_t id = 0;
    std::string name;
    std::string arch;

    bool operator==(const Gpu&) const = default;
  };

  static constexpr int kSchema = 1;

  int schema = kSchema;
  Process process;
  std::optional<std::string> dump;
  std::optional<std::string> snapshot;
  std::optional<double> paused_seconds;
  std::vector<Gpu> devices;
  std::vector<Fault> faults;
  std::vector<Kernel> kernels;
  std::vector<std::string> notes;

  bool operator==(const Report&) const = default;
};

// Makes a report in steps, so that a live GPU can run again before the last one.
class ReportMaker {
 public:
  ReportMaker(Inspect& target, CallerDetail detail);

  void explain_faults(Disassembler& disassembler);

  // Turns addresses into source lines. Of the target it needs only the devices that were already read.
  Report finish();

  CodeMap& code() { return code_; }
  const Census& census() const { return census_; }

 private:
  Inspect& target_;
  CodeMap code_;
  Census census_;
  Report report_;
};

}  // namespace warpsight
