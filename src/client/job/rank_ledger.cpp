#include "client/job/rank_ledger.h"

#include <utility>

#include "agent/protocol/host_records.h"
#include "base/bytes.h"

namespace warpsight::job {

static std::uint64_t hash_of(const Ledger& ledger) {
  std::uint64_t hash = 1;
  const auto add = [&hash](const auto&... words) { ((hash = protocol::mixed(hash, words)), ...); };
  const auto text = [](std::string_view bytes) { return std::hash<std::string_view>()(bytes); };
  add(text(as_text(bytes_in(ledger.unfinished))));
  for (const Communicator& one : ledger.communicators) {
    add(one.size, one.collectives, text(as_text(bytes_in(one.recent))));
    for (const PeerCounts& counts : one.peers) add(counts.peer, counts.sends, counts.receives);
    for (const LedgerCall& call : one.calls) add(text(call_text(call)), call.stream, call.joins_group ? 1U : 0U);
  }
  return hash;
}

RankLedger share_ledger(Ledger ledger, SharedLedgers& shared) {
  RankLedger own{0, {}, std::exchange(ledger.seconds_since_call, 0)};
  for (Communicator& one : ledger.communicators)
    own.memberships.push_back(
        {raw(std::exchange(one.id, {})), std::exchange(one.rank, 0), std::exchange(one.times, {})});
  own.calls = hash_of(ledger);
  shared.try_emplace(own.calls, std::move(ledger));
  return own;
}

}  // namespace warpsight::job
