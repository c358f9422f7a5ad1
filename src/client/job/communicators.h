#pragma once

#include "client/job/job_report.h"

// The ranks' ledgers, joined by communicator.
namespace warpsight::job {

// What is worked out once for all ranks that have made the same calls.
struct CallHistory {
  const Ledger* ledger = nullptr;
  std::vector<std::vector<const LedgerCall*>> collectives;  // For each communicator, the recent ones, oldest first.
  std::vector<NumberedCall> unfinished;
};

struct JobCommunicator;

// A process that has a ledger.
struct Participant {
  const Rank* rank = nullptr;
  std::size_t group = 0;  // In JobReport::groups.
  const RankLedger* own = nullptr;
  const CallHistory* history = nullptr;
  std::vector<JobCommunicator*> communicators;  // In the order of its ledger.
};

struct Member {
  const Participant* participant = nullptr;
  std::uint32_t index = 0;  // In its ledger.

  const Communicator& calls() const { return participant->history->ledger->communicators[index]; }
  const RankLedger::Membership& membership() const { return participant->own->memberships[index]; }
  // The number of the oldest collective that is kept.
  std::uint64_t first_kept() const { return calls().collectives + 1 - participant->history->collectives[index].size(); }
  // Null if it has not made that one, or it is no longer kept.
  const LedgerCall* collective(std::uint64_t number) const;
};

struct JobCommunicator {
  std::uint32_t size = 0;
  std::map<std::uint32_t, Member> members;  // Those that were read, by their rank in it.
};

// It points into the report, whose groups must not move meanwhile.
class JobCommunicators {
 public:
  explicit JobCommunicators(const JobReport& report);
  JobCommunicators(const JobCommunicators&) = delete;
  JobCommunicators& operator=(const JobCommunicators&) = delete;

  const std::vector<Participant>& participants() const { return participants_; }
  const std::map<std::uint64_t, JobCommunicator>& all() const { return communicators_; }

 private:
  std::map<std::uint64_t, CallHistory> histories_;
  std::vector<Participant> participants_;
  std::map<std::uint64_t, JobCommunicator> communicators_;
};

using Participants = std::vector<const Participant*>;

// "rank 3", "ranks 0-2,4"
std::string ranks_text(const Participants& some);
// "the communicator of ranks 0-7"
std::string communicator_text(const JobCommunicator& communicator);
// One that names these ranks and their groups.
Odd odd_of(std::string kind, std::string summary, bool is_inferred, const Participants& some);

}  // namespace warpsight::job
