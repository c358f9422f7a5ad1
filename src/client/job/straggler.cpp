#include "client/job/straggler.h"

#include <algorithm>
#include <ranges>

namespace warpsight::job {
namespace {

constexpr std::uint64_t kFewestCalls = 8;
// In milliseconds: well above the agent's clock tick, and the difference between clocks that NTP keeps.
constexpr double kLeastDelay = 20;
constexpr double kLeastShareOfTime = 0.2;

struct Lateness {
  const Member* member = nullptr;
  std::uint64_t calls = 0;
  double milliseconds = 0;
};

struct Straggler {
  double share_of_time = 0;
  Odd odd;
};

double time_of(const Member& member, std::uint64_t number) {
  return static_cast<double>(
      member.membership().times.rbegin()[static_cast<long>(member.calls().collectives - number)]);
}

std::optional<Straggler> straggler_in(const JobCommunicator& communicator) {
  std::uint64_t first = 1;
  std::uint64_t last = ~std::uint64_t{0};
  for (const Member& member : std::views::values(communicator.members)) {
    const std::uint64_t made = member.calls().collectives;
    first = std::max(first, made + 1 - std::min(made, member.membership().times.size()));
    last = std::min(last, made);
  }
  if (communicator.members.size() < 2 || last < first || last - first < kFewestCalls) return std::nullopt;
  std::map<std::uint32_t, Lateness> late;
  for (std::uint64_t number = first + 1; number <= last; number++) {
    std::vector<std::pair<double, std::uint32_t>> times;
    times.reserve(communicator.members.size());
    for (const auto& [rank, member] : communicator.members) times.emplace_back(time_of(member, number), rank);
    std::ranges::partial_sort(times, times.begin() + 2, std::greater());
    if (times[0].first - times[1].first < kLeastDelay) continue;
    Lateness& own = late[times[0].second];
    own = {&communicator.members.at(times[0].second), own.calls + 1,
           own.milliseconds + times[0].first - times[1].first};
  }
  const auto worst = std::ranges::max_element(late, {}, [](const auto& one) { return one.second.calls; });
  if (worst == late.end() || worst->second.calls * 2 <= last - first) return std::nullopt;
  const auto& [member, calls, milliseconds] = worst->second;
  const double delay = milliseconds / static_cast<double>(calls);
  const double span = time_of(*member, last) - time_of(*member, first);
  const double period = span / static_cast<double>(last - first);
  // A rank that was late once is late for all the calls that the others have queued meanwhile.
  if (span < delay || delay < period * kLeastShareOfTime) return std::nullopt;
  const Rank& rank = *member->participant->rank;
  const bool spans_nodes = std::ranges::any_of(
      communicator.members, [&rank](const auto& other) { return other.second.participant->rank->node != rank.node; });
  const std::string text = std::format(
      "{} is slow: it came last to {} of the last {} collectives on {}, by {:.0f} ms on average{}.", who_is({rank}),
      calls, last - first, communicator_text(communicator), delay, spans_nodes ? ", if the nodes' clocks agree" : "");
  return Straggler{delay / std::max(period, 1.0), odd_of("slow", text, true, {member->participant})};
}

}  // namespace

std::optional<Odd> find_straggler(const JobCommunicators& job) {
  std::optional<Straggler> worst;
  for (const JobCommunicator& communicator : std::views::values(job.all())) {
    if (std::ranges::any_of(communicator.members, [](const auto& one) { return !one.second.calls().peers.empty(); }))
      return std::nullopt;
    std::optional<Straggler> own = straggler_in(communicator);
    if (own && (!worst || own->share_of_time > worst->share_of_time)) worst = std::move(own);
  }
  return worst ? std::optional(std::move(worst->odd)) : std::nullopt;
}

}  // namespace warpsight::job
