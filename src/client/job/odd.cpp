#include "client/job/odd.h"

#include <algorithm>
#include <format>
#include <set>

#include "base/text.h"
#include "client/job/absent.h"
#include "client/job/collective_verdicts.h"
#include "client/job/ranges.h"
#include "core/render/stack_text.h"

namespace warpsight::job {
namespace {

using Kind = Activity::Kind;
using GroupPlaces = std::vector<std::size_t>;

class OddFinder {
 public:
  explicit OddFinder(JobReport& report)
      : report_(report), total_(size_of(where([](const Activity&) { return true; }))) {}

  void find(Coverage coverage) {
    // With a tenth of the ranks at work, those that wait may well be waiting for those.
    const bool is_at_rest = size_of(of_kind(Kind::kMoving)) * 10 < total_;
    name_faults();
    // After a fault, the other ranks wait for that one.
    CollectiveVerdicts verdicts = report_.odd.empty() ? judge_collectives(report_) : CollectiveVerdicts();
    for (Odd& cause : verdicts.causes) {
      named_.insert(cause.groups.begin(), cause.groups.end());
      report_.odd.push_back(std::move(cause));
    }
    report_.call_tables = std::move(verdicts.tables);
    have_all_entered_ = verdicts.all_entered.has_value();
    if (report_.odd.empty() && is_at_rest) name_awaited();
    if (report_.odd.empty()) name_unanswered();
    name_stuck();
    name_absent_ranks(report_, coverage);
    if (report_.odd.empty() && is_at_rest && !have_all_entered_) name_minority(false);
    if (report_.odd.empty() && is_at_rest && !have_all_entered_) name_minority(true);
    name_unreadable();
    if (report_.odd.empty() && verdicts.all_entered) report_.odd.push_back(*verdicts.all_entered);
    if (report_.odd.empty() && verdicts.straggler) report_.odd.push_back(*verdicts.straggler);
    report_.summary = report_.odd.empty() ? "Nothing stands out: " + overview() : report_.odd.front().summary;
  }

 private:
  const Activity& activity(std::size_t group) const { return report_.groups[group].activity; }

  template <typename Test>
  GroupPlaces where(Test test) const {
    GroupPlaces places;
    for (std::size_t i = 0; i < report_.groups.size(); i++) {
      if (!named_.contains(i) && test(activity(i))) places.push_back(i);
    }
    return places;
  }

  GroupPlaces of_kind(Kind kind) const {
    return where([kind](const Activity& one) { return one.kind == kind; });
  }

  std::size_t size_of(const GroupPlaces& places) const {
    std::size_t size = 0;
    for (const std::size_t place : places) size += report_.groups[place].members.size();
    return size;
  }

  std::vector<Rank> members_of(const GroupPlaces& places) const {
    std::vector<Rank> members;
    for (const std::size_t place : places)
      std::ranges::copy(report_.groups[place].members, std::back_inserter(members));
    return members;
  }

  // Those that do the same, the largest party first.
  std::vector<GroupPlaces> parties_of(const GroupPlaces& places, bool by_host_place) const {
    std::map<std::tuple<Kind, std::string, std::string>, std::size_t> known;
    std::vector<GroupPlaces> parties;
    for (const std::size_t place : places) {
      const Activity& one = activity(place);
      const auto [found, is_new] =
          known.try_emplace({one.kind, one.what, by_host_place ? one.host_place : ""}, parties.size());
      if (is_new) parties.emplace_back();
      parties[found->second].push_back(place);
    }
    std::ranges::stable_sort(parties, std::greater(), [this](const GroupPlaces& party) { return size_of(party); });
    return parties;
  }

  void add(std::string kind, const std::vector<Rank>& members, const GroupPlaces& groups, std::string_view predicate,
           bool is_inferred) {
    report_.odd.push_back({std::move(kind), std::format("{} {}", who_is(members), predicate), is_inferred,
                           ranks_of(members), nodes_of(members), groups});
    named_.insert(groups.begin(), groups.end());
  }

  // "is in scale_rows", "wait in MPI_Barrier"
  std::string doing(const GroupPlaces& party) const {
    const Activity& one = activity(party.front());
    const bool is_one = ranks_of(members_of(party)).size() == 1;
    switch (one.kind) {
      case Kind::kFault: return "faulted";
      case Kind::kWaiting: return std::format("{} in {}", is_one ? "waits" : "wait", one.what);
      case Kind::kKernel: return std::format("{} in {}", is_one ? "is" : "are", one.what);
      case Kind::kIdle: return std::format("{} no kernel running", is_one ? "has" : "have");
      case Kind::kMoving: return "made progress";
      default: return std::format("{} a GPU that was not read", is_one ? "has" : "have");
    }
  }

  // "ranks 0-2 wait in MPI_Barrier"
  std::string clause(const GroupPlaces& party) const {
    const std::vector<std::uint32_t> ranks = ranks_of(members_of(party));
    return std::format("{} {} {}", ranks.size() == 1 ? "rank" : "ranks", shortened(rank_ranges(ranks), false),
                       doing(party));
  }

  void name_faults() {
    GroupPlaces groups = of_kind(Kind::kFault);
    std::ranges::stable_sort(groups, {}, [this](std::size_t place) {
      const std::optional<double> time = report_.groups[place].shown.faulted_at;
      return std::pair(!time, time);
    });
    std::vector<Rank> all = members_of(groups);
    std::ranges::stable_sort(all, {}, &Rank::faulted_at);
    const bool has_first =
        all.size() == 1 || (all.size() > 1 && all[0].faulted_at && all[0].faulted_at < all[1].faulted_at);
    if (has_first) {
      std::string lead;
      if (all.size() > 1) {
        lead = std::format(" first, {:.3f} s before the next{}",
                           all[1].faulted_at.value_or(0) - all[0].faulted_at.value_or(0),
                           nodes_of(all).size() > 1 ? " by the nodes' clocks" : "");
      }
      add("faulted-first", {all.front()}, {groups.front()},
          std::format("faulted{}: {}.", lead, activity(groups.front()).what), nodes_of(all).size() > 1);
    } else if (!all.empty()) {
      report_.notes.emplace_back(
          "Which rank faulted first is not known: only automatic snapshots have a fault's time.");
    }
    for (const std::size_t group : groups) {
      std::vector<Rank> members = report_.groups[group].members;
      if (has_first) std::erase(members, all.front());
      if (!members.empty())
        add("faulted", members, {group}, std::format("faulted{}: {}.", has_first ? " later" : "", activity(group).what),
            false);
    }
  }

  void name_beside(const GroupPlaces& party, const GroupPlaces& others) {
    const Activity& own = activity(party.front());
    const Activity& theirs = activity(others.front());
    const bool do_they_wait = theirs.kind == Kind::kWaiting;
    std::string text = std::format("{}, while {}.", doing(party), clause(others));
    if (own.kind == Kind::kIdle && do_they_wait)
      text += " It has not entered that collective, or has left it before the others.";
    if (own.kind == Kind::kIdle && !own.host_place.empty()) text += std::format(" Its host is at {}.", own.host_place);
    if (own.kind == theirs.kind && own.what == theirs.what) {
      text = std::format("{} like the rest, but with the host at {} and not at {}.", doing(party), own.host_place,
                         theirs.host_place);
      return add("other-place", members_of(party), party, text, true);
    }
    const char* kind = own.kind == Kind::kKernel    ? "other-kernel"
                       : own.kind == Kind::kWaiting ? "other-collective"
                       : do_they_wait               ? "never-entered"
                                                    : "idle";
    add(kind, members_of(party), party, text, !own.is_stuck);
  }

  // Ranks that are not in a collective, while at least as many are.
  void name_awaited() {
    const GroupPlaces waiting = of_kind(Kind::kWaiting);
    const GroupPlaces in_kernel = of_kind(Kind::kKernel);
    const GroupPlaces idle = of_kind(Kind::kIdle);
    if (waiting.empty() || size_of(waiting) < size_of(in_kernel) + size_of(idle)) return;
    // Some stages of a healthy pipeline compute while the others wait to receive, and one look cannot tell that apart.
    const bool is_pipeline = std::ranges::all_of(
        waiting, [this](std::size_t place) { return activity(place).what.find("SendRecv") != std::string::npos; });
    if (is_pipeline && std::ranges::any_of(in_kernel, [this](std::size_t place) { return !activity(place).is_still; }))
      return;
    const GroupPlaces most = parties_of(waiting, false).front();
    for (const GroupPlaces& party : parties_of(in_kernel, false)) name_beside(party, most);
    if (have_all_entered_) return;
    for (const GroupPlaces& party : parties_of(idle, true)) name_beside(party, most);
  }

  // The first transfer between two ranks connects them, and PyTorch waits for that on the host, before any ledger has
  // the call. So its peer is not known.
  void name_unanswered() {
    const GroupPlaces idle = of_kind(Kind::kIdle);
    const std::vector<GroupPlaces> parties = parties_of(of_kind(Kind::kWaiting), true);
    if (parties.size() != 1 || idle.empty() || size_of(parties.front()) + size_of(idle) < total_) return;
    const Activity& own = activity(parties.front().front());
    if (!own.what.starts_with("torch.distributed.") || !(own.what.ends_with("send") || own.what.ends_with("recv")))
      return;
    add("unmatched", members_of(parties.front()), parties.front(),
        std::format("{} at {}, and no other rank is in a call that could match it: {}.", doing(parties.front()),
                    own.host_place, clause(idle)),
        true);
  }

  void name_stuck() {
    const std::vector<GroupPlaces> parties = parties_of(where(std::mem_fn(&Activity::is_stuck)), false);
    for (const GroupPlaces& party : parties) {
      if (size_of(party) * 2 > total_) continue;  // A majority is never the odd one out.
      const std::string summary = report_.groups[party.front()].report.verdict.value_or(Verdict()).summary;
      add("stuck", members_of(party), party, "cannot go on. " + summary, false);
    }
  }

  // The few that differ, where two thirds are at rest in one place.
  void name_minority(bool by_host_place) {
    const std::vector<GroupPlaces> parties =
        parties_of(where([](const Activity& one) { return one.kind != Kind::kMoving; }), by_host_place);
    if (parties.empty() || size_of(parties.front()) * 3 < total_ * 2) return;
    const Activity& most = activity(parties.front().front());
    // An all-to-all runs in the same kernel as a pipeline's sends. But in a working pipeline some stage computes.
    const bool may_be_pipeline =
        most.what.find("SendRecv") != std::string::npos && (by_host_place || size_of(of_kind(Kind::kWaiting)) < total_);
    if (!most.is_still || may_be_pipeline) return;
    for (const GroupPlaces& party : std::span(parties).subspan(1)) {
      const Activity& own = activity(party.front());
      const bool is_comparable = !by_host_place || (!own.host_place.empty() && !most.host_place.empty());
      // A rank that waits for others is not the cause of their being elsewhere.
      const bool is_victim = own.kind == Kind::kWaiting && most.kind != Kind::kWaiting;
      if (own.kind != Kind::kUnreadable && is_comparable && !is_victim) name_beside(party, parties.front());
    }
  }

  // The launch queues of ranks that wait fill too, so many of these say nothing.
  void name_unreadable() {
    const GroupPlaces party = of_kind(Kind::kUnreadable);
    const std::size_t size = size_of(party);
    if (size > 0 && (size * 4 <= total_ || (report_.odd.empty() && size <= size_of(of_kind(Kind::kWaiting)))))
      add("unreadable", members_of(party), party,
          doing(party) + ". " + report_.groups[party.front()].report.verdict.value_or(Verdict()).summary, true);
  }

  std::string overview() const {
    constexpr std::size_t kMostClauses = 3;
    const GroupPlaces moving = of_kind(Kind::kMoving);
    std::vector<GroupPlaces> parties =
        parties_of(where([](const Activity& one) { return one.kind != Kind::kMoving; }), false);
    if (!moving.empty()) parties.insert(parties.begin(), moving);
    const std::string text = join(std::span(parties).first(std::min(parties.size(), kMostClauses)), "; ",
                                  [this](const GroupPlaces& party) { return clause(party); });
    return text + (parties.size() > kMostClauses ? "; the rest are elsewhere." : ".");
  }

  JobReport& report_;
  std::set<std::size_t> named_;
  std::size_t total_;
  bool have_all_entered_ = false;
};

}  // namespace

void find_odd_ranks(JobReport& report, Coverage coverage) { OddFinder(report).find(coverage); }

}  // namespace warpsight::job
