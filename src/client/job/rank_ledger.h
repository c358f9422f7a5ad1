#pragma once

#include <map>

#include "core/analysis/ledger.h"

namespace warpsight::job {

// A rank's ledger, split so that a large job stays small: most ranks have made the same calls.
struct RankLedger {
  struct Membership {
    std::uint64_t id = 0;
    std::uint32_t rank = 0;
    std::vector<std::int64_t> times;

    bool operator==(const Membership&) const = default;
  };

  std::uint64_t calls = 0;  // Its key in a SharedLedgers.
  std::vector<Membership> memberships;
  double seconds_since_call = 0;

  bool operator==(const RankLedger&) const = default;
};

// Ledgers without what a RankLedger has, by their hash.
using SharedLedgers = std::map<std::uint64_t, Ledger>;

RankLedger share_ledger(Ledger ledger, SharedLedgers& shared);

}  // namespace warpsight::job
