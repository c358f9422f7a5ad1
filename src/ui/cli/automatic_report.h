#pragma once

#include <format>

#include "client/reports/snapshot_folder.h"
#include "ui/cli/support.h"

// The steps of a report that the agent starts. The program waits for them, so each is bounded, and none that fails
// stops the next.
namespace warpsight::cli {

template <typename Step>
void attempt(std::string_view failure, Step step) {
  try {
    step();
  } catch (const std::exception& error) {
    complain(std::format("{}: {}", failure, error.what()));
  }
}

void begin_automatic_report();
void publish_report(const Report& report);

// The report gets the snapshot's name.
void save_snapshot(Report& report, const ProcessFacts& process, Occasion occasion, const DumpPieces& pieces);

void run_users_command(const Report& report);

}  // namespace warpsight::cli
