#pragma once

#include "client/job/activity.h"
#include "client/job/merger.h"

// The merged report, as plain data. docs/jobs.md describes the fields.
namespace warpsight::job {

struct RankGroup {
  std::vector<Rank> members;  // By rank, and all have one.
  Rank shown;                 // Whose report it is.
  Report report;
  Activity activity;
};

struct Odd {
  std::string kind;
  std::string summary;
  bool inferred = false;
  std::vector<std::uint32_t> ranks;
  std::vector<std::string> nodes;
  std::vector<std::size_t> groups;  // Places in JobReport::groups.
};

// Some of a communicator's collectives, with a column for the ranks that made the same ones.
struct CallTable {
  struct Column {
    std::string ranks;
    std::vector<std::string> calls;
  };

  std::string communicator;
  std::uint64_t first_number = 0;
  std::optional<std::uint64_t> first_difference;
  std::vector<Column> columns;
};

struct JobReport {
  std::optional<std::string> id;
  std::optional<std::string> launcher;
  std::optional<std::uint32_t> size;
  bool ranks_are_numbered_here = false;
  std::string summary;
  std::vector<Odd> odd;
  std::vector<RankGroup> groups;  // Those of `odd` first, and then the largest.
  SharedLedgers ledgers;
  std::vector<CallTable> call_tables;
  std::vector<Unread> unread;
  std::vector<std::uint32_t> missing;
  std::vector<std::string> notes;
};

enum class Coverage : std::uint8_t {
  kWholeJob,  // Every node was asked, so a rank that is missing has gone.
  kUnknown,
};

// Fails if no rank was read.
JobReport make_job_report(Merger ranks, Coverage coverage);

std::vector<std::uint32_t> ranks_of(const std::vector<Rank>& members);
std::vector<std::string> nodes_of(const std::vector<Rank>& members);

// "Rank 3 on node2", "Ranks 0-2,4 on node[1-3]"; long lists are cut.
std::string who_is(const std::vector<Rank>& members);

// "Rank 3 on node2: ...", for a node or a file too.
std::string unread_text(const Unread& unread);

std::string job_report_json(const JobReport& report);

}  // namespace warpsight::job
