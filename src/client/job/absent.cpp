#include "client/job/absent.h"

#include <algorithm>
#include <format>

#include "base/text.h"
#include "client/job/ranges.h"
#include "core/render/stack_text.h"

namespace warpsight::job {
namespace {

struct Absent {
  std::vector<Rank> members;
  std::string first_reason;

  void add(const Unread& unread) {
    if (members.empty()) first_reason = unread.reason;
    members.push_back(unread.who);
  }

  std::string reason() const { return std::format("{}{}", members.size() > 1 ? "for the first, " : "", first_reason); }
};

std::string missing_subject(const std::vector<std::uint32_t>& ranks) {
  const bool is_one = ranks.size() == 1;
  return std::format("{} {} {}", is_one ? "Rank" : "Ranks", shortened(rank_ranges(ranks), false),
                     is_one ? "was" : "were");
}

// After a fault, a launcher ends the other ranks before they save anything.
bool are_missing_ranks_odd(const JobReport& report, Coverage coverage) {
  const bool has_fault = std::ranges::any_of(report.groups, [](const auto& one) { return !one.report.faults.empty(); });
  return coverage == Coverage::kWholeJob || (!has_fault && report.missing.size() * 2 <= report.size);
}

}  // namespace

void name_absent_ranks(JobReport& report, Coverage coverage) {
  Absent nodes;
  Absent ranks;
  Absent files;
  for (const Unread& unread : report.unread) (unread.who.file ? files : unread.who.pid ? ranks : nodes).add(unread);
  if (!ranks.members.empty()) {
    const std::string who = ranks_of(ranks.members).empty() ? "A process with no rank" : who_is(ranks.members);
    report.odd.push_back({"no-answer",
                          std::format("{} did not answer: {}.", who, ranks.reason()),
                          false,
                          ranks_of(ranks.members),
                          nodes_of(ranks.members),
                          {}});
  }
  if (!files.members.empty()) report.notes.push_back(counted(files.members.size(), "file") + " could not be read.");
  if (!nodes.members.empty()) {
    const std::vector<std::string> names = nodes_of(nodes.members);
    std::string summary = std::format("{} {} did not answer: {}.", names.size() == 1 ? "Node" : "Nodes",
                                      shortened(node_ranges(names), false), nodes.reason());
    if (!report.missing.empty()) summary += std::format(" {} not found elsewhere.", missing_subject(report.missing));
    report.odd.push_back({"no-answer", summary, false, report.missing, names, {}});
    return;
  }
  if (report.missing.empty()) return;
  const bool is_saved = report.groups.front().shown.file.has_value();
  const std::string_view where = is_saved ? "in no file"
                                 : coverage == Coverage::kWholeJob
                                     ? "not found: ended, or not using CUDA yet"
                                     : "not found: on other nodes, ended, or not using CUDA yet";
  const std::string summary = std::format("{} {}.", missing_subject(report.missing), where);
  if (are_missing_ranks_odd(report, coverage)) {
    report.odd.push_back({"missing", summary, false, report.missing, {}, {}});
  } else {
    report.notes.push_back(summary);
  }
}

}  // namespace warpsight::job
