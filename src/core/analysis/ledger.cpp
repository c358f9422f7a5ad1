#include "core/analysis/ledger.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "base/text.h"
#include "core/cubin/names.h"
#include "core/model/host_frames.h"

namespace warpsight {
namespace {

constexpr std::size_t kTimesKept = 32;

// Programs wrap their collectives in a helper, so its callers tell two calls apart.
std::string place_of_call(const HostStack& stack) {
  constexpr std::size_t kMostFrames = 3;
  std::vector<std::string> places;
  for (const HostFrame& frame : stack) {
    if (!frame.library && frame.line && places.size() < kMostFrames) places.push_back(host_place({frame}));
  }
  return places.empty() ? host_place(stack) : join(places, " from ");
}

Communicator communicator_of(const RecordedCommunicator& recorded, const HostState& host) {
  Communicator result{Hex{recorded.id}, recorded.rank, recorded.size, recorded.collectives, recorded.peers, {}, {}, {}};
  std::map<HostState::StackIndex, std::string> places;
  std::map<LedgerCall, std::uint32_t> known;
  for (const RecordedCommunicator::Call& call : recorded.calls) {
    const auto [place, is_new_place] = places.try_emplace(call.stack);
    if (is_new_place) place->second = place_of_call(host.stack(call.stack));
    const auto [found, is_new] =
        known.try_emplace({call.what, call.stream, call.joins_group, place->second}, result.calls.size());
    if (is_new) result.calls.push_back(found->first);
    result.recent.push_back(found->second);
    if (!call.what.is_transfer()) result.times.push_back(call.time);
  }
  result.times.erase(result.times.begin(), result.times.end() - std::ssize(std::views::take(result.times, kTimesKept)));
  return result;
}

}  // namespace

bool Ledger::is_consistent() const {
  std::vector<std::size_t> open(communicators.size());
  for (const std::uint32_t index : unfinished) {
    if (index >= open.size() || ++open[index] > communicators[index].recent.size()) return false;
  }
  return std::ranges::all_of(communicators, [](const Communicator& one) {
    std::uint64_t collectives = 0;
    for (const std::uint32_t place : one.recent) {
      if (place >= one.calls.size()) return false;
      collectives += one.calls[place].is_transfer() ? 0 : 1;
    }
    return one.rank < one.size && collectives <= one.collectives && one.times.size() <= one.collectives;
  });
}

std::optional<Ledger> ledger_of(const HostState& host) {
  Ledger ledger;
  std::map<std::uint64_t, std::uint32_t> unfinished;
  std::int64_t latest = 0;
  for (const RecordedCommunicator& recorded : host.communicators) {
    if (recorded.has_lost_count) continue;
    // NCCL runs a communicator's calls in order, so one that has finished vouches for those before it.
    for (const RecordedCommunicator::Call& call : std::views::reverse(recorded.calls)) {
      if (call.is_known_finished) break;
      unfinished[call.order] = static_cast<std::uint32_t>(ledger.communicators.size());
    }
    if (!recorded.calls.empty()) latest = std::max(latest, recorded.calls.back().time);
    ledger.communicators.push_back(communicator_of(recorded, host));
  }
  std::ranges::copy(std::views::values(unfinished), std::back_inserter(ledger.unfinished));
  if (latest != 0) ledger.seconds_since_call = (static_cast<double>(host.time) - static_cast<double>(latest)) / 1000;
  return !ledger.communicators.empty() && ledger.is_consistent() ? std::optional(std::move(ledger)) : std::nullopt;
}

std::vector<NumberedCall> recent_calls(const Ledger& ledger, std::uint32_t communicator) {
  const Communicator& own = ledger.communicators[communicator];
  std::map<std::uint32_t, PeerCounts> peers;
  for (const PeerCounts& counts : own.peers) peers[counts.peer] = counts;
  std::uint64_t collectives = own.collectives;
  std::vector<NumberedCall> calls(own.recent.size());
  for (std::size_t at = calls.size(); at-- > 0;) {
    const LedgerCall& call = own.calls[own.recent[at]];
    std::uint64_t& count = !call.is_transfer()                  ? collectives
                           : call.kind == CollectiveKind::kSend ? peers[call.peer.value_or(0)].sends
                                                                : peers[call.peer.value_or(0)].receives;
    calls[at] = {&call, communicator, count--};
  }
  return calls;
}

std::vector<NumberedCall> unfinished_calls(const Ledger& ledger) {
  std::map<std::uint32_t, std::vector<NumberedCall>> left;
  std::vector<NumberedCall> calls(ledger.unfinished.size());
  for (std::size_t at = calls.size(); at-- > 0;) {
    const auto [own, is_new] = left.try_emplace(ledger.unfinished[at]);
    if (is_new) own->second = recent_calls(ledger, own->first);
    calls[at] = own->second.back();
    own->second.pop_back();
  }
  return calls;
}

std::string call_text(const LedgerCall& call) {
  const std::string_view role = call.kind == CollectiveKind::kSend      ? "to its rank"
                                : call.kind == CollectiveKind::kReceive ? "from its rank"
                                                                        : "with root";
  return std::format("{}{} of {} {}{} at {}", call.kind, call.operation ? std::format(" ({})", *call.operation) : "",
                     with_commas(call.count), call.type, call.peer ? std::format(" {} {}", role, *call.peer) : "",
                     call.place);
}

bool is_nccl_kernel(std::string_view name) {
  return name.starts_with("nccl") && name.find("Kernel") != std::string_view::npos;
}

const HostState::Launch* waiting_nccl_launch(const HostState& host) {
  const HostState::Launch* oldest = nullptr;
  for (const HostState::Launch& launch : host.launches) {
    if (host.is_known_finished(launch)) continue;
    if (!is_nccl_kernel(demangled_name(host.kernel_name(launch.call.name)))) return nullptr;
    if (oldest == nullptr) oldest = &launch;
  }
  return host.communicators.empty() ? nullptr : oldest;
}

}  // namespace warpsight
