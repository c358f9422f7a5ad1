#pragma once

#include "dump/dump_file.h"
#include "dump/snapshot_file.h"
#include "report/report.h"
#include "session/live_session.h"

namespace warpsight {

// Null unless `target` is all digits. A dump with such a name is given as "./123".
std::optional<pid_t> pid_in(std::string_view target);

// A TARGET of the command line, live or a dump, and the two things that can be made of it.
class OpenTarget {
 public:
  OpenTarget(const std::string& target, std::chrono::milliseconds timeout, CallerDetail detail);
  OpenTarget(std::unique_ptr<DumpFile> dump, CallerDetail detail) : dump_(std::move(dump)), detail_(detail) {}

  // These read the target, so they come before `let_go`.
  void read_for_report(Disassembler& disassembler);
  DumpPieces small_snapshot();
  DumpPieces full_snapshot(const std::filesystem::path& scratch);

  // Lets a live GPU run again. Returns what the user should know about the program from here on.
  std::vector<std::string> let_go();

  Report report();

 private:
  Inspect& inspect();
  ReportMaker& maker();

  std::unique_ptr<DumpFile> dump_;
  std::unique_ptr<LiveSession> live_;
  CallerDetail detail_;
  std::optional<std::string> dump_name_;
  std::optional<double> paused_seconds_;
  std::unique_ptr<ReportMaker> maker_;
};

}  // namespace warpsight
