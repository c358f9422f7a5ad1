#include "client/job/merger.h"

#include <algorithm>
#include <limits>

namespace warpsight::job {
namespace {

bool is_better_sample(const Rank& one, const Rank& other) {
  const auto order = [](const Rank& member) {
    return std::make_tuple(member.faulted_at.value_or(std::numeric_limits<double>::infinity()), member.rank,
                           std::cref(member.file), std::cref(member.node), member.pid);
  };
  return order(one) < order(other);
}

}  // namespace

void Rank::set_place(const std::optional<JobPlace>& place) {
  if (!place) return;
  rank = place->rank;
  job = place->id;
  size = place->size;
  launcher = place->launcher;
}

Rank rank_of_report(const Report& report, SharedLedgers& ledgers) {
  Rank member;
  member.set_place(report.job);
  member.node = report.process.host;
  member.pid = report.process.pid;
  member.faulted_at = report.faulted_at;
  for (const HostThreads& threads : report.host_threads)
    member.call_seconds = std::max(member.call_seconds, threads.call_seconds);
  if (report.collectives) member.ledger = share_ledger(*report.collectives, ledgers);
  return member;
}

void Merger::add(std::uint64_t signature, std::vector<Rank> members, std::string_view sample) {
  if (members.empty()) return;
  Bin& bin = bins[signature];
  const std::size_t place = bin.members.size();
  std::ranges::move(members, std::back_inserter(bin.members));
  if (place > 0 && !is_better_sample(bin.members[place], bin.members.front())) return;
  if (place > 0) std::swap(bin.members.front(), bin.members[place]);
  bin.sample = sample;
}

void Merger::add(Merger other) {
  for (auto& [signature, bin] : other.bins) add(signature, std::move(bin.members), bin.sample);
  ledgers.merge(other.ledgers);
  std::ranges::move(other.unread, std::back_inserter(unread));
  std::ranges::move(other.listed, std::back_inserter(listed));
}

}  // namespace warpsight::job
