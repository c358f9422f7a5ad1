#include "client/job/collective_verdicts.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <unordered_map>

#include "base/text.h"
#include "client/job/disagreement.h"
#include "client/job/replay.h"
#include "client/job/straggler.h"

namespace warpsight::job {
namespace {

constexpr std::size_t kMostOfKind = 4;
// A rank that works may simply be late. After this long, it has more likely gone another way.
constexpr double kLongWait = 30;

// "collective 812 (all-reduce of ...)", "send 5 (...)"
std::string wait_text(const NumberedCall& one) {
  return std::format("{} {} ({})", one.call->is_transfer() ? name_of(one.call->kind) : "collective",
                     with_commas(one.number), call_text(*one.call));
}

class Judge {
 public:
  explicit Judge(const JobReport& report) : report_(report), job_(report) {}

  CollectiveVerdicts judge() && {
    for (const JobCommunicator& communicator : std::views::values(job_.all())) {
      if (verdicts_.causes.size() >= kMostOfKind) break;
      std::optional<Disagreement> mismatch = find_mismatch(communicator);
      if (!mismatch) continue;
      note_those_in(communicator, mismatch->table.first_difference);
      add_skipped_call(communicator);
      add(std::move(*mismatch));
    }
    bool has_waits = follow_waits(Order::kByStream);
    if (!has_waits && is_all_at_rest()) has_waits = follow_waits(Order::kByProgram);
    if (!verdicts_.causes.empty()) return std::move(verdicts_);
    if (!has_waits) note_all_entered();
    verdicts_.straggler = find_straggler(job_);
    if (!job_.participants().empty()) add_latest_calls(job_.participants().front());
    return std::move(verdicts_);
  }

 private:
  struct Root {
    Participants roots;
    Participants waiters;
    const Wait* wait = nullptr;
    Member member;
  };

  const Activity& activity(const Participant* one) const { return report_.groups[one->group].activity; }
  bool is_moving(const Participant* one) const { return activity(one).kind == Activity::Kind::kMoving; }
  bool is_all_at_rest() const {
    return std::ranges::none_of(job_.participants(), [this](const Participant& one) { return is_moving(&one); });
  }

  void add(Disagreement found) {
    verdicts_.causes.push_back(std::move(found.odd));
    add(std::move(found.table));
  }

  void add(CallTable table) {
    if (!table.columns.empty() && !table.columns.front().calls.empty() &&
        std::ranges::count(verdicts_.tables, table.communicator, &CallTable::communicator) == 0)
      verdicts_.tables.push_back(std::move(table));
  }

  void add_skipped_call(const JobCommunicator& communicator) {
    if (!examined_.insert(&communicator).second) return;
    if (std::optional<Disagreement> skip = find_skipped_call(communicator)) add(std::move(*skip));
  }

  // Calls that do not match need not end when all have begun them, so the replay says nothing of these ranks.
  void note_those_in(const JobCommunicator& communicator, std::optional<std::uint64_t> mismatch) {
    for (const Member& member : std::views::values(communicator.members)) {
      const auto is_it = [&](const NumberedCall& one) {
        return one.communicator == member.index && !one.call->is_transfer() && one.number == mismatch;
      };
      if (std::ranges::any_of(member.participant->history->unfinished, is_it)) in_mismatch_.insert(member.participant);
    }
  }

  void add_latest_calls(const Participant& participant) {
    for (const JobCommunicator* one : std::views::take(participant.communicators, kMostOfKind))
      add(calls_around(*one, one->members.begin()->second.calls().collectives));
  }

  void add_calls_of(const Wait& wait) {
    if (wait.call.call->is_transfer()) return;
    add_skipped_call(*wait.communicator);
    CallTable table = calls_around(*wait.communicator, wait.call.number);
    if (table.columns.size() > 1) table.first_difference = wait.call.number;
    add(std::move(table));
  }

  // False if no rank at rest waits.
  bool follow_waits(Order order) {
    std::vector<Wait> waits = replay(job_, order);
    std::erase_if(waits,
                  [this](const Wait& wait) { return is_moving(wait.waiter) || in_mismatch_.contains(wait.waiter); });
    std::unordered_map<const Participant*, const Wait*> first_waits;
    for (const Wait& wait : waits) first_waits.try_emplace(wait.waiter, &wait);
    if (!name_roots(waits, first_waits) && !waits.empty()) name_cycle(waits, first_waits, order);
    return !waits.empty();
  }

  // Those for which others wait, and which wait for nobody. False if there is none.
  bool name_roots(const std::vector<Wait>& waits, const std::unordered_map<const Participant*, const Wait*>& waiting) {
    std::map<const std::vector<Member>*, Participants> waiters;
    std::vector<const Wait*> distinct;
    for (const Wait& wait : waits) {
      if (!waiters.contains(wait.awaited.get())) distinct.push_back(&wait);
      waiters[wait.awaited.get()].push_back(wait.waiter);
    }
    // A wait for roots alone is nearer to the cause than one that is also for their victims.
    std::ranges::stable_partition(distinct, [&waiting](const Wait* wait) {
      return std::ranges::none_of(*wait->awaited, [&](const Member& one) { return waiting.contains(one.participant); });
    });
    bool has_root = false;
    std::set<const Participant*> named;
    std::vector<Root> found;
    for (const Wait* each : distinct) {
      const Wait& wait = *each;
      Root root{{}, std::move(waiters[wait.awaited.get()]), &wait, {}};
      for (const Member& member : *wait.awaited) {
        if (waiting.contains(member.participant)) continue;
        has_root = true;
        if (in_mismatch_.contains(member.participant)) continue;
        if (is_moving(member.participant) && wait.waiter->own->seconds_since_call < kLongWait) continue;
        if (!root.roots.empty() && !wait.call.call->is_transfer() &&
            made_by(member, wait) != made_by(root.member, wait))
          continue;
        if (!named.insert(member.participant).second) continue;
        root.roots.push_back(member.participant);
        root.member = member;
      }
      if (!root.roots.empty()) found.push_back(std::move(root));
    }
    std::ranges::stable_sort(found, std::greater(), [](const Root& root) { return root.waiters.size(); });
    for (const Root& root : std::views::take(found, kMostOfKind))
      name_root(root, found.size() == 1 ? waiting.size() - std::min(waiting.size(), root.waiters.size()) : 0);
    return has_root;
  }

  // How many calls of the kind that would end the wait.
  static std::uint64_t made_by(const Member& member, const Wait& wait) {
    if (!wait.call.call->is_transfer()) return member.calls().collectives;
    const std::uint32_t peer = wait.waiter->own->memberships[wait.call.communicator].rank;
    const auto counts = std::ranges::find(member.calls().peers, peer, &PeerCounts::peer);
    if (counts == member.calls().peers.end()) return 0;
    return wait.call.call->kind == CollectiveKind::kSend ? counts->receives : counts->sends;
  }

  void name_root(const Root& root, std::size_t behind) {
    const Wait& wait = *root.wait;
    const bool is_one = root.roots.size() == 1;
    const bool is_send = wait.call.call->kind == CollectiveKind::kSend;
    const std::uint64_t count = made_by(root.member, wait);
    const std::string made = !wait.call.call->is_transfer()
                                 ? counted(count, "collective")
                                 : std::format("{} {} {}", counted(count, is_send ? "receive" : "send"),
                                               is_send ? "from" : "to", ranks_text(root.waiters));
    std::vector<Rank> ranks;
    for (const Participant* one : root.roots) ranks.push_back({.rank = one->rank->rank, .node = one->rank->node});
    std::string text = std::format("{} {} made {} on {}, and {} {} in {}.", who_is(ranks), is_one ? "has" : "have",
                                   made, communicator_text(*wait.communicator), ranks_text(root.waiters),
                                   root.waiters.size() == 1 ? "waits" : "wait", wait_text(wait.call));
    if (behind > 0)
      text += std::format(" Behind that, {} {}.", counted(behind, "more rank"), behind == 1 ? "waits" : "wait");
    const Activity& own = activity(root.roots.front());
    const std::string whose = ranks_text({root.roots.front()});
    const bool is_in_kernel = own.kind == Activity::Kind::kKernel;
    if (is_in_kernel) text += std::format(" The GPU of {} is in {}.", whose, own.what);
    if (!own.host_place.empty()) text += std::format(" The host of {} is at {}.", whose, own.host_place);
    const char* kind = is_in_kernel ? "other-kernel" : wait.call.call->is_transfer() ? "unmatched" : "never-entered";
    verdicts_.causes.push_back(odd_of(kind, text, false, root.roots));
    add_calls_of(wait);
  }

  void name_cycle(const std::vector<Wait>& waits, const std::unordered_map<const Participant*, const Wait*>& waiting,
                  Order order) {
    std::vector<const Wait*> path;
    std::set<const Wait*> seen;
    const Wait* next = &waits.front();
    for (; seen.insert(next).second; next = waiting.at(next->awaited->front().participant)) path.push_back(next);
    path.erase(path.begin(), std::ranges::find(path, next));
    std::vector<Participants> parties;
    std::vector<std::string> clauses;
    for (const Wait* link : std::views::take(path, kMostOfKind)) {
      Participants& party = parties.emplace_back();
      const Participant* awaited = link->awaited->front().participant;
      for (const Wait& wait : waits) {
        if (wait.communicator == link->communicator && wait.call.call->place == link->call.call->place &&
            wait.call.call->is_transfer() == link->call.call->is_transfer() &&
            wait.awaited->front().participant == awaited && (party.empty() || party.back() != wait.waiter))
          party.push_back(wait.waiter);
      }
      // Communicators are known by their ranks, which two may share.
      std::string where = communicator_text(*link->communicator);
      const JobCommunicator& first = *path.front()->communicator;
      if (link->communicator != &first && where == communicator_text(first))
        where = "another communicator of those ranks";
      clauses.push_back(std::format("{} {} for {} in {} on {}", ranks_text(party), party.size() == 1 ? "waits" : "wait",
                                    ranks_text({awaited}), wait_text(link->call), where));
    }
    if (path.size() > kMostOfKind) clauses.push_back(std::format("and so on, through {} ranks", path.size()));
    // The few that went another way are the likely cause. Between equals there is no telling.
    const std::size_t most = std::ranges::max(parties, {}, &Participants::size).size();
    const bool are_equal = std::ranges::min(parties, {}, &Participants::size).size() == most;
    Participants odd;
    for (const Participants& party : parties) {
      if (are_equal || party.size() < most) odd.insert(odd.end(), party.begin(), party.end());
    }
    const bool is_inferred = order == Order::kByProgram;
    const std::string text =
        std::format("the ranks {}wait for each other{}: {}.", is_inferred ? "probably " : "",
                    is_inferred ? ", as they made their calls in different orders" : "", join(clauses, "; "));
    verdicts_.causes.push_back(odd_of("cycle", text, is_inferred, odd));
    for (const Wait* link : std::views::take(path, kMostOfKind)) add_calls_of(*link);
  }

  void note_all_entered() {
    const auto is_whole = [](const auto& one) { return one.second.members.size() >= one.second.size; };
    const auto stuck = std::ranges::find_if(job_.participants(), [this](const Participant& one) {
      return activity(&one).kind == Activity::Kind::kWaiting && is_nccl_kernel(activity(&one).what) &&
             !one.history->unfinished.empty();
    });
    if (stuck == job_.participants().end() || !is_all_at_rest() || !std::ranges::all_of(job_.all(), is_whole)) return;
    const NumberedCall& last = stuck->history->unfinished.back();
    const std::string text = std::format(
        "all ranks agree on their calls, and each has made those that the others wait in, up to {} on {}. If this "
        "lasts, look at the network and the GPUs: NCCL_DEBUG=WARN shows NCCL's errors.",
        wait_text(last), communicator_text(*stuck->communicators[last.communicator]));
    verdicts_.all_entered = odd_of("all-entered", text, true, {});
  }

  const JobReport& report_;
  JobCommunicators job_;
  CollectiveVerdicts verdicts_;
  std::set<const JobCommunicator*> examined_;
  std::set<const Participant*> in_mismatch_;
};

}  // namespace

CollectiveVerdicts judge_collectives(const JobReport& report) { return Judge(report).judge(); }

}  // namespace warpsight::job
