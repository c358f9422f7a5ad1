#include "client/job/communicators.h"

#include <ranges>
#include <set>

#include "client/job/ranges.h"
#include "core/render/stack_text.h"

namespace warpsight::job {
namespace {

CallHistory history_of(const Ledger& ledger) {
  CallHistory history{&ledger, {}, unfinished_calls(ledger)};
  for (const Communicator& communicator : ledger.communicators) {
    auto& collectives = history.collectives.emplace_back();
    for (const std::uint32_t place : communicator.recent) {
      if (!communicator.calls[place].is_transfer()) collectives.push_back(&communicator.calls[place]);
    }
  }
  return history;
}

std::vector<std::uint32_t> job_ranks(const Participants& some) {
  std::set<std::uint32_t> ranks;
  for (const Participant* one : some) ranks.insert(one->rank->rank.value_or(0));
  return {ranks.begin(), ranks.end()};
}

}  // namespace

const LedgerCall* Member::collective(std::uint64_t number) const {
  const auto& kept = participant->history->collectives[index];
  return number - first_kept() < kept.size() ? kept[number - first_kept()] : nullptr;
}

JobCommunicators::JobCommunicators(const JobReport& report) {
  for (const auto& [key, ledger] : report.ledgers) histories_.emplace(key, history_of(ledger));
  for (std::size_t group = 0; group < report.groups.size(); group++) {
    for (const Rank& rank : report.groups[group].members) {
      const auto history = rank.ledger ? histories_.find(rank.ledger->calls) : histories_.end();
      if (history != histories_.end() && rank.ledger &&
          rank.ledger->memberships.size() == history->second.collectives.size())
        participants_.push_back({&rank, group, &*rank.ledger, &history->second, {}});
    }
  }
  std::ranges::stable_sort(participants_, {}, [](const Participant& one) { return one.rank->rank; });
  for (Participant& participant : participants_) {
    for (std::uint32_t index = 0; const RankLedger::Membership& membership : participant.own->memberships) {
      const Member member{&participant, index++};
      JobCommunicator& communicator = communicators_[membership.id];
      communicator.size = member.calls().size;
      communicator.members[membership.rank] = member;
      participant.communicators.push_back(&communicator);
    }
  }
}

std::string ranks_text(const Participants& some) {
  const std::vector<std::uint32_t> ranks = job_ranks(some);
  return std::format("{} {}", ranks.size() == 1 ? "rank" : "ranks", shortened(rank_ranges(ranks), false));
}

std::string communicator_text(const JobCommunicator& communicator) {
  Participants all;
  for (const Member& member : std::views::values(communicator.members)) all.push_back(member.participant);
  const std::size_t unread = communicator.size - std::min<std::size_t>(communicator.size, all.size());
  return std::format("the communicator of {}{}", ranks_text(all),
                     unread > 0 ? std::format(" and {} more", unread) : "");
}

Odd odd_of(std::string kind, std::string summary, bool is_inferred, const Participants& some) {
  std::set<std::string> nodes;
  std::set<std::size_t> groups;
  for (const Participant* one : some) {
    if (one->rank->node) nodes.insert(*one->rank->node);
    groups.insert(one->group);
  }
  summary.front() = static_cast<char>(std::toupper(summary.front()));
  return {std::move(kind), std::move(summary),           is_inferred,
          job_ranks(some), {nodes.begin(), nodes.end()}, {groups.begin(), groups.end()}};
}

}  // namespace warpsight::job
