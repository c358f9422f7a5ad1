#pragma once

#include <functional>

#include "core/analysis/faults.h"
#include "core/analysis/hang_analysis.h"
#include "core/analysis/ledger.h"
#include "core/analysis/origins.h"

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
    std::string warp_map;

    bool operator==(const Gpu&) const = default;
  };

  static constexpr int kSchema = 1;

  int schema = kSchema;
  Process process;
  std::optional<JobPlace> job;
  std::optional<double> faulted_at;
  std::optional<std::string> dump;
  std::optional<std::string> snapshot;
  std::optional<double> paused_seconds;
  std::optional<Verdict> verdict;
  std::vector<Gpu> devices;
  std::vector<Fault> faults;
  std::vector<Kernel> kernels;
  std::optional<Recording> recorder;
  std::vector<HostThreads> host_threads;
  std::vector<HostPlace> host_profile;
  std::optional<Ledger> collectives;
  std::vector<std::string> notes;

  bool operator==(const Report&) const = default;
};

// Makes a report in steps, so that a live GPU can run again before the last one.
class ReportMaker {
 public:
  using MarksByGrid = std::map<std::pair<DeviceId, GridId>, LaunchMarks>;

  ReportMaker(Inspect& target, CallerDetail detail);

  void explain_faults(Disassembler& disassembler, Quoting quoting = Quoting::kAlways);

  // Does nothing after a fault. HangAnalysis describes `run_briefly`.
  void look_again(const std::function<bool()>& run_briefly, const std::function<bool()>& has_launched);

  // Turns addresses into source lines. Of the target it needs only the devices that were already read.
  Report finish(const HostState* host = nullptr);

  CodeMap& code() { return code_; }
  const Census& census() const { return census_; }

 private:
  Inspect& target_;
  std::span<const Device> first_look_;  // The census points into it. A later look may have other GPUs, or none.
  CodeMap code_;
  Census census_;
  MarksByGrid marks_;
  std::optional<HangAnalysis> hang_;
  bool has_launched_ = false;
  Report report_;
};

// From the host alone. `sentence` opens the verdict, which goes on to say where the host is.
Report report_without_gpu(const ProcessFacts& process, const HostState& host, VerdictKind kind,
                          const std::string& sentence);

// Fails if the agent has no finding in hand.
Report report_of_finding(const ProcessFacts& process, const HostState& host);

// For a fault at which the GPU could not be read. `host` may be null.
Report report_of_unread_fault(const ProcessFacts& process, const HostState* host, Fault fault);

}  // namespace warpsight
