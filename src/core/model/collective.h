#pragma once

#include <string>
#include <vector>

#include "base/named_enum.h"

// A process's calls of NCCL.
namespace warpsight {

// The agent's records number these in the same order.
enum class CollectiveKind : std::uint8_t {
  kAllReduce,
  kReduce,
  kBroadcast,
  kReduceScatter,
  kAllGather,
  kAllToAll,
  kGather,
  kScatter,
  kSend,
  kReceive,
  kUnknown
};
constexpr auto names_of(CollectiveKind) {
  return enum_names("all-reduce", "reduce", "broadcast", "reduce-scatter", "all-gather", "all-to-all", "gather",
                    "scatter", "send", "receive", "unknown");
}

struct Collective {
  CollectiveKind kind = CollectiveKind::kUnknown;
  std::uint64_t count = 0;
  std::string type;
  std::optional<std::string> operation;
  std::optional<std::uint32_t> peer;  // Or the root.

  // Only two ranks take part, so these are counted for each peer, apart from the rest.
  bool is_transfer() const { return kind == CollectiveKind::kSend || kind == CollectiveKind::kReceive; }
  auto operator<=>(const Collective&) const = default;
};

struct PeerCounts {
  std::uint32_t peer = 0;
  std::uint64_t sends = 0;
  std::uint64_t receives = 0;

  bool operator==(const PeerCounts&) const = default;
};

struct RecordedCommunicator {
  struct Call {
    Collective what;
    std::uint64_t order = 0;  // Among the calls on all communicators.
    std::uint32_t stream = 0;
    std::uint32_t stack = 0;
    std::int64_t time = 0;  // Milliseconds since 1970.
    bool joins_group = false;
    bool is_known_finished = false;
  };

  std::uint64_t id = 0;
  std::uint32_t rank = 0;
  std::uint32_t size = 0;
  std::uint64_t collectives = 0;
  bool has_lost_count = false;
  std::vector<PeerCounts> peers;
  std::vector<Call> calls;  // The latest, oldest first.
};

}  // namespace warpsight
