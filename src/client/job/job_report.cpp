#include "client/job/job_report.h"

#include <algorithm>
#include <ranges>
#include <set>

#include <regex>
#include "agent/protocol/ranks.h"
#include "base/failure.h"
#include "base/numbers.h"
#include "base/text.h"
#include "client/job/odd.h"
#include "client/job/ranges.h"
#include "core/render/stack_text.h"
#include "core/report/json.h"

namespace warpsight::job {
namespace {

std::vector<RankGroup> groups_in(Merger& ranks) {
  std::vector<RankGroup> groups;
  for (Merger::Bin& bin : std::views::values(ranks.bins)) {
    try {
      Report report = report_from_json(std::exchange(bin.sample, {}));
      Activity activity = activity_of(report);
      Rank shown = bin.members.front();
      groups.push_back({std::move(bin.members), std::move(shown), std::move(report), std::move(activity)});
    } catch (const Failure& failure) {
      for (const Rank& member : bin.members) ranks.unread.push_back({member, failure.what()});
    }
  }
  return groups;
}

std::vector<Rank*> all_members(std::vector<RankGroup>& groups) {
  std::vector<Rank*> members;
  for (RankGroup& group : groups) {
    for (Rank& member : group.members) members.push_back(&member);
  }
  return members;
}

// A process may come from several files, or a file and its node. Its fault counts first, then what is live, then the
// file whose name sorts last, as the newest snapshot's does.
void keep_one_report_of_each_process(JobReport& report) {
  using Process = std::tuple<std::string, std::int32_t, std::optional<std::uint32_t>>;
  using Worth = std::tuple<bool, bool, bool, std::optional<std::string>>;
  const auto process_of = [](const Rank& member) {
    return Process(member.node.value_or(member.file.value_or("")), member.pid.value_or(0), member.rank);
  };
  const auto worth_of = [](const RankGroup& group, const Rank& member) {
    return Worth(!group.report.faults.empty(), member.faulted_at.has_value(), !member.file, member.file);
  };
  std::map<Process, Worth> best;
  for (const RankGroup& group : report.groups) {
    for (const Rank& member : group.members) {
      Worth& worth = best[process_of(member)];
      worth = std::max(worth, worth_of(group, member));
    }
  }
  std::erase_if(report.unread,
                [&](const Unread& unread) { return unread.who.pid && best.contains(process_of(unread.who)); });
  std::size_t dropped = 0;
  for (RankGroup& group : report.groups) {
    dropped += std::erase_if(group.members, [&](const Rank& member) {
      const auto found = best.find(process_of(member));
      if (found == best.end() || found->second != worth_of(group, member)) return true;
      best.erase(found);
      return false;
    });
  }
  std::erase_if(report.groups, [](const RankGroup& group) { return group.members.empty(); });
  if (dropped > 0)
    report.notes.push_back(std::format("Left out: {} of a process that has another.", counted(dropped, "report")));
}

// The digits after "rank" in a file's name, or else the only number in it.
std::optional<std::uint32_t> rank_in_name(const std::string& path) {
  static const std::regex kLabelled(R"(rank[-_.=]?(\d{1,6})(?!\d))", std::regex::icase);
  static const std::regex kAlone(R"(^\D*(\d{1,6})\D*$)");
  const std::string name = path.substr(path.rfind('/') + 1);
  std::smatch match;
  if (!std::regex_search(name, match, kLabelled) && !std::regex_search(name, match, kAlone)) return std::nullopt;
  return parse_number<std::uint32_t>(match.str(1));
}

// Counting the files instead would shift every rank after one that is missing or damaged.
bool take_ranks_from_names(JobReport& report, const std::vector<Rank*>& members) {
  std::set<std::uint32_t> taken;
  bool are_all_labelled = true;
  for (const Rank* member : members) {
    const std::optional<std::uint32_t> rank = rank_in_name(member->file.value_or(""));
    if (!rank || !taken.insert(*rank).second) return false;
    are_all_labelled &= contains_any(member->file.value_or("").substr(member->file.value_or("").rfind('/') + 1),
                                     {"rank", "Rank", "RANK"});
  }
  // Other numbers, such as pids, do not start near 0.
  if (!are_all_labelled && *taken.rbegin() >= 2 * (members.size() + report.unread.size())) return false;
  for (Rank* member : members) member->rank = rank_in_name(member->file.value_or(""));
  for (Unread& unread : report.unread) {
    if (!unread.who.rank) unread.who.rank = rank_in_name(unread.who.file.value_or(""));
  }
  report.notes.push_back(std::format("No launcher's rank is known for {}, so the number in each file's name is taken.",
                                     counted(members.size(), "report")));
  return true;
}

void number_those_without_rank(JobReport& report) {
  std::vector<Rank*> members = all_members(report.groups);
  std::uint32_t next = 0;
  for (const Rank* member : members)
    next = std::max({next, member->rank ? *member->rank + 1 : 0, member->size.value_or(0)});
  std::erase_if(members, [](const Rank* member) { return member->rank.has_value(); });
  if (members.empty()) return;
  // Shorter names first, so that rank10.core follows rank9.core.
  std::ranges::sort(members, {}, [](const Rank* member) {
    return std::tuple(member->file.value_or("").size(), member->file, member->node, member->pid);
  });
  report.ranks_are_numbered_here = true;
  if (!take_ranks_from_names(report, members)) {
    report.notes.push_back(std::format("No launcher's rank is known for {}, so {} numbered here from {}, by {}.",
                                       counted(members.size(), "report"), members.size() == 1 ? "it is" : "they are",
                                       next, members.front()->file ? "file name" : "pid"));
    for (Rank* member : members) member->rank = next++;
  }
  for (RankGroup& group : report.groups) {
    if (!group.shown.rank) group.shown.rank = group.members.front().rank;
  }
}

void describe_job(JobReport& report) {
  std::vector<Rank*> members = all_members(report.groups);
  for (Unread& unread : report.unread) members.push_back(&unread.who);
  std::ranges::stable_sort(members, {}, &Rank::rank);
  std::vector<std::uint32_t> found;
  std::set<std::string> ids;
  for (const Rank* member : members) {
    if (member->rank) found.push_back(*member->rank);
    if (member->job) ids.insert(*member->job);
    if (!report.launcher) report.launcher = member->launcher;
    if (member->size <= protocol::kMostRanks) report.size = std::max(report.size, member->size);
  }
  if (ids.size() == 1) report.id = *ids.begin();
  if (ids.size() > 1) {
    report.notes.push_back(std::format("The nodes know their job by {} ids, such as {} and {}; --job ID chooses one.",
                                       ids.size(), *ids.begin(), *ids.rbegin()));
  }
  if (std::ranges::adjacent_find(found) != found.end())
    report.notes.emplace_back("Some ranks have several CUDA processes, so a rank may be in more than one group.");
  std::ranges::set_difference(std::views::iota(0U, report.size.value_or(0)), found, std::back_inserter(report.missing));
}

void put_odd_groups_first(JobReport& report) {
  std::vector<RankGroup> ordered;
  std::map<std::size_t, std::size_t> new_places;
  const auto place = [&](std::size_t old_place) {
    const auto [found, is_new] = new_places.try_emplace(old_place, ordered.size());
    if (is_new) ordered.push_back(std::move(report.groups[old_place]));
    return found->second;
  };
  for (Odd& odd : report.odd) std::ranges::transform(odd.groups, odd.groups.begin(), place);
  for (std::size_t i = 0; i < report.groups.size(); i++) place(i);
  report.groups = std::move(ordered);
}

}  // namespace

JobReport make_job_report(Merger ranks, Coverage coverage) {
  JobReport report;
  report.groups = groups_in(ranks);
  report.ledgers = std::move(ranks.ledgers);
  report.unread = std::move(ranks.unread);
  std::ranges::sort(report.unread, {},
                    [](const Unread& one) { return std::tie(one.who.rank, one.who.node, one.who.file); });
  if (report.groups.empty() && report.unread.empty())
    fail(
        "no rank of the job was found: none has started CUDA, or they are another user's; 'warpsight ps' lists the "
        "CUDA processes of a node, with their jobs");
  if (report.groups.empty()) {
    fail("no rank could be read. {}{}", unread_text(report.unread.front()),
         report.unread.size() > 1 ? std::format(" (and {} more)", with_commas(report.unread.size() - 1)) : "");
  }
  keep_one_report_of_each_process(report);
  number_those_without_rank(report);
  describe_job(report);
  for (RankGroup& group : report.groups)
    std::ranges::sort(group.members, {}, [](const Rank& one) { return std::tie(one.rank, one.node, one.pid); });
  std::ranges::sort(report.groups, {}, [](const RankGroup& group) {
    return std::tuple(-std::ssize(group.members), group.members.front().rank, group.members.front().pid);
  });
  find_odd_ranks(report, coverage);
  put_odd_groups_first(report);
  return report;
}

std::vector<std::uint32_t> ranks_of(const std::vector<Rank>& members) {
  std::set<std::uint32_t> ranks;
  for (const Rank& member : members) {
    if (member.rank) ranks.insert(*member.rank);
  }
  return {ranks.begin(), ranks.end()};
}

std::vector<std::string> nodes_of(const std::vector<Rank>& members) {
  std::set<std::string> nodes;
  for (const Rank& member : members) {
    if (member.node) nodes.insert(*member.node);
  }
  return {nodes.begin(), nodes.end()};
}

std::string who_is(const std::vector<Rank>& members) {
  const std::vector<std::uint32_t> ranks = ranks_of(members);
  const std::string nodes = shortened(node_ranges(nodes_of(members)), false);
  return std::format("{} {}{}{}", ranks.size() == 1 ? "Rank" : "Ranks", shortened(rank_ranges(ranks), false),
                     nodes.empty() ? "" : " on ", nodes);
}

std::string unread_text(const Unread& unread) {
  const Rank& who = unread.who;
  return std::format("{}: {}", who.rank ? who_is({who}) : who.file.value_or(who.node.value_or("?")), unread.reason);
}

}  // namespace warpsight::job
