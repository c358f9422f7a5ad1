#pragma once

#include <future>

#include "client/target/live_session.h"
#include "core/dump/dump_file.h"
#include "core/dump/snapshot_file.h"
#include "core/report/report.h"
#include "os/symbolize/host_capture.h"

namespace warpsight {

constexpr std::chrono::seconds kDefaultTimeout{10};

// Null unless `target` is all digits. A dump with such a name is given as "./123".
std::optional<pid_t> pid_in(std::string_view target);

// A TARGET of the command line, live or a dump, and the two things that can be made of it.
class OpenTarget {
 public:
  OpenTarget(const std::string& target, std::chrono::milliseconds timeout, CallerDetail detail);

  // For a live GPU, which does not know it.
  void set_fault_time(std::optional<double> time) { live_->set_fault_time(time); }

  // These read the target, so they come before `let_go`.
  void read_for_report(Disassembler& disassembler, Quoting quoting = Quoting::kAlways);
  DumpPieces small_snapshot();
  DumpPieces full_snapshot(const std::filesystem::path& scratch);

  // Fails if a live GPU has been lost, which a reader may have turned into a note.
  void require_gpu() { live_->process(); }

  // Lets a live GPU run for a moment, to tell progress from a hang. It comes after those three. If the deadline cuts
  // it short, the report rests on what they read.
  void look_again();

  // Lets a live GPU run again. Returns what the user should know about the program from here on.
  std::vector<std::string> let_go();

  Report report();

 private:
  Inspect& inspect();
  ReportMaker& maker();
  void start_reading_host(pid_t pid);
  std::shared_ptr<const HostState> host();
  void read_values();

  std::unique_ptr<DumpFile> dump_;
  std::unique_ptr<LiveSession> live_;
  CallerDetail detail_;
  std::optional<std::string> dump_name_;
  std::optional<double> paused_seconds_;
  double first_pause_seconds_ = 0;
  bool is_second_look_late_ = false;
  std::unique_ptr<ReportMaker> maker_;

  // The host is read beside the GPU, while that is stopped, and its addresses get their names while it resumes.
  std::shared_future<HostCapture> capture_;
  std::shared_future<std::shared_ptr<const HostState>> host_;
  std::optional<std::string> host_problem_;
  std::shared_ptr<HostState> host_with_values_;
  std::vector<MemoryRegion> small_tensors_;
};

}  // namespace warpsight
