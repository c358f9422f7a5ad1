#include "client/job/replay.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>

namespace warpsight::job {
namespace {

// The calls of one NCCL group, which begin together.
using Step = std::vector<NumberedCall>;
using Queue = std::vector<Step>;

std::vector<Queue> queues_of(const CallHistory& history, Order order) {
  std::map<std::uint32_t, std::pair<std::size_t, Queue>> streams;  // With the group of its last step.
  std::size_t group = 1;
  for (const NumberedCall& one : history.unfinished) {
    group += one.call->joins_group ? 0 : 1;
    auto& [last_group, queue] = streams[order == Order::kByStream ? one.call->stream : 0];
    if (std::exchange(last_group, group) != group) queue.emplace_back();
    queue.back().push_back(one);
  }
  std::vector<Queue> queues;
  for (auto& stream : std::views::values(streams)) queues.push_back(std::move(stream.second));
  return queues;
}

class Replay {
 public:
  Replay(const JobCommunicators& job, Order order) : first_(job.participants().data()) {
    for (const Participant& participant : job.participants()) {
      const auto [queues, is_new] = queues_.try_emplace(participant.history);
      if (is_new) queues->second = queues_of(*participant.history, order);
      runners_.push_back({&participant, &queues->second, std::vector<std::size_t>(queues->second.size()), {}, true});
      Runner& runner = runners_.back();
      for (const Communicator& one : participant.history->ledger->communicators)
        runner.begun.push_back({one.collectives, one.peers});
      for (const NumberedCall& one : std::views::reverse(participant.history->unfinished))
        counter(runner, one) = one.number - 1;
      ready_.push_back(runners_.size() - 1);
    }
    for (const JobCommunicator& communicator : std::views::values(job.all())) find_least(communicator);
  }

  std::vector<Wait> run() {
    while (!ready_.empty()) {
      Runner& runner = runners_[ready_.back()];
      ready_.pop_back();
      runner.is_ready = false;
      for (std::size_t queue = 0; queue < runner.places.size(); queue++) advance(runner, queue);
    }
    std::vector<Wait> waits;
    for (const Runner& runner : runners_) {
      for (std::size_t queue = 0; queue < runner.places.size(); queue++) {
        for (const NumberedCall& call : head(runner, queue)) {
          if (!can_end(runner, call))
            waits.push_back({runner.participant, call, &communicator_of(runner, call), awaited_by(runner, call)});
        }
      }
    }
    return waits;
  }

 private:
  struct Begun {
    std::uint64_t collectives;
    std::vector<PeerCounts> peers;  // By peer.
  };
  struct Runner {
    const Participant* participant;
    const std::vector<Queue>* queues;
    std::vector<std::size_t> places;
    std::vector<Begun> begun;
    bool is_ready;
  };
  // Of the collectives that a communicator's members have begun.
  struct Least {
    std::uint64_t number;
    std::size_t members;
  };

  Runner& runner_of(const Member& member) { return runners_[member.participant - first_]; }
  Begun& begun_by(const Member& member) { return runner_of(member).begun[member.index]; }

  static const JobCommunicator& communicator_of(const Runner& runner, const NumberedCall& call) {
    return *runner.participant->communicators[call.communicator];
  }

  static std::span<const NumberedCall> head(const Runner& runner, std::size_t queue) {
    const Queue& steps = (*runner.queues)[queue];
    return runner.places[queue] < steps.size() ? steps[runner.places[queue]] : std::span<const NumberedCall>();
  }

  static PeerCounts& counts_for(Begun& begun, std::uint32_t peer) {
    const auto found = std::ranges::lower_bound(begun.peers, peer, {}, &PeerCounts::peer);
    return found != begun.peers.end() && found->peer == peer ? *found : *begun.peers.insert(found, {peer, 0, 0});
  }

  static std::uint64_t& counter(Runner& runner, const NumberedCall& one) {
    Begun& begun = runner.begun[one.communicator];
    if (!one.call->is_transfer()) return begun.collectives;
    PeerCounts& counts = counts_for(begun, one.call->peer.value_or(0));
    return one.call->kind == CollectiveKind::kSend ? counts.sends : counts.receives;
  }

  static const Member* peer_of(const Runner& runner, const NumberedCall& one) {
    const auto& members = communicator_of(runner, one).members;
    const auto found = members.find(one.call->peer.value_or(0));
    return found != members.end() ? &found->second : nullptr;
  }

  void wake(const Member& member) {
    if (!std::exchange(runner_of(member).is_ready, true)) ready_.push_back(member.participant - first_);
  }

  void find_least(const JobCommunicator& communicator) {
    Least& least = least_[&communicator] = {~std::uint64_t{0}, 0};
    for (const Member& member : std::views::values(communicator.members)) {
      const std::uint64_t number = begun_by(member).collectives;
      if (number < least.number) least = {number, 0};
      least.members += number == least.number ? 1 : 0;
      wake(member);
    }
  }

  void begin(Runner& runner, const NumberedCall& one) {
    std::uint64_t& count = counter(runner, one);
    if (count >= one.number) return;
    const std::uint64_t before = std::exchange(count, one.number);
    if (one.call->is_transfer()) {
      if (const Member* peer = peer_of(runner, one)) wake(*peer);
      return;
    }
    Least& least = least_[&communicator_of(runner, one)];
    if (before == least.number && --least.members == 0) find_least(communicator_of(runner, one));
  }

  bool can_end(const Runner& runner, const NumberedCall& one) {
    if (!one.call->is_transfer()) return least_[&communicator_of(runner, one)].number >= one.number;
    const Member* peer = peer_of(runner, one);
    if (peer == nullptr) return true;
    const PeerCounts& theirs = counts_for(begun_by(*peer), runner.participant->own->memberships[one.communicator].rank);
    return (one.call->kind == CollectiveKind::kSend ? theirs.receives : theirs.sends) >= one.number;
  }

  void advance(Runner& runner, std::size_t queue) {
    for (; !head(runner, queue).empty(); runner.places[queue]++) {
      for (const NumberedCall& call : head(runner, queue)) begin(runner, call);
      if (!std::ranges::all_of(head(runner, queue), [&](const NumberedCall& call) { return can_end(runner, call); }))
        return;
    }
  }

  std::shared_ptr<const std::vector<Member>> awaited_by(const Runner& runner, const NumberedCall& one) {
    if (one.call->is_transfer()) return std::make_shared<const std::vector<Member>>(1, *peer_of(runner, one));
    auto& known = laggards_[{&communicator_of(runner, one), one.number}];
    if (known) return known;
    std::vector<Member> members;
    std::ranges::copy_if(std::views::values(communicator_of(runner, one).members), std::back_inserter(members),
                         [&](const Member& member) { return begun_by(member).collectives < one.number; });
    return known = std::make_shared<const std::vector<Member>>(std::move(members));
  }

  const Participant* first_;
  std::map<const CallHistory*, std::vector<Queue>> queues_;
  std::vector<Runner> runners_;
  std::vector<std::size_t> ready_;
  std::unordered_map<const JobCommunicator*, Least> least_;
  std::map<std::pair<const JobCommunicator*, std::uint64_t>, std::shared_ptr<const std::vector<Member>>> laggards_;
};

}  // namespace

std::vector<Wait> replay(const JobCommunicators& job, Order order) { return Replay(job, order).run(); }

}  // namespace warpsight::job
