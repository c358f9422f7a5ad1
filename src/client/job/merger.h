#pragma once

#include <map>

#include "client/job/rank_ledger.h"
#include "core/report/report.h"

namespace warpsight::job {

// One process of a job. A node that did not answer has only `node`, and a file that could not be read only `file`.
struct Rank {
  std::optional<std::uint32_t> rank;
  std::optional<std::string> node;
  std::optional<std::int32_t> pid;
  std::optional<std::string> file;
  std::optional<std::string> job;
  std::optional<std::uint32_t> size;
  std::optional<std::string> launcher;
  std::optional<double> faulted_at;
  std::optional<double> call_seconds;  // Its host's longest CUDA call so far.
  std::optional<RankLedger> ledger;

  void set_place(const std::optional<JobPlace>& place);
  bool operator==(const Rank&) const = default;
};

Rank rank_of_report(const Report& report, SharedLedgers& ledgers);

struct Unread {
  Rank who;
  std::string reason;

  bool operator==(const Unread&) const = default;
};

// Ranks sorted into those with equal stacks. It keeps one report for each kind, as JSON, and never parses it, so a
// job's size costs only its members. The order of merging makes no difference.
class Merger {
 public:
  struct Bin {
    std::vector<Rank> members;  // The first is the sample's: the earliest to fault, or else the lowest rank.
    std::string sample;
  };

  // `members` starts with the one whose report `sample` is.
  void add(std::uint64_t signature, std::vector<Rank> members, std::string_view sample);
  void add(Merger other);

  std::map<std::uint64_t, Bin> bins;
  SharedLedgers ledgers;
  std::vector<Unread> unread;
  std::vector<Rank> listed;  // Found, where no report was asked for.
};

}  // namespace warpsight::job
