#pragma once

#include "core/analysis/findings.h"
#include "core/model/host_state.h"

// A process's calls of NCCL, as a report has them. docs/collectives.md describes the fields.
namespace warpsight {

struct LedgerCall : Collective {
  std::uint32_t stream = 0;
  bool joins_group = false;
  std::string place;

  auto operator<=>(const LedgerCall&) const = default;
};

struct Communicator {
  Hex id{};
  std::uint32_t rank = 0;
  std::uint32_t size = 0;
  std::uint64_t collectives = 0;
  std::vector<PeerCounts> peers;
  // A loop repeats a few calls, so each stands once, and `recent` has their places, oldest first.
  std::vector<LedgerCall> calls;
  std::vector<std::uint32_t> recent;
  std::vector<std::int64_t> times;  // Of the last collectives.

  bool operator==(const Communicator&) const = default;
};

struct Ledger {
  std::vector<Communicator> communicators;
  // The communicator of each call that was not seen to finish, in the program's order. They are the last of `recent`.
  std::vector<std::uint32_t> unfinished;
  double seconds_since_call = 0;

  // False if a place or a count is out of range, as only in a damaged file.
  bool is_consistent() const;
  bool operator==(const Ledger&) const = default;
};

// Null if the process has no communicator whose calls were all counted.
std::optional<Ledger> ledger_of(const HostState& host);

struct NumberedCall {
  const LedgerCall* call = nullptr;
  std::uint32_t communicator = 0;
  std::uint64_t number = 0;  // From 1: among the collectives, or among the sends to its peer, or the receives from it.
};

std::vector<NumberedCall> recent_calls(const Ledger& ledger, std::uint32_t communicator);
std::vector<NumberedCall> unfinished_calls(const Ledger& ledger);

// "all-reduce (sum) of 1,024 float32 at train.py:88". Roots and peers are the communicator's own ranks.
std::string call_text(const LedgerCall& call);

// `name` is demangled.
bool is_nccl_kernel(std::string_view name);

// The oldest launch that was not seen to finish, if all such are NCCL's. A look at the GPU could add nothing then.
const HostState::Launch* waiting_nccl_launch(const HostState& host);

}  // namespace warpsight
