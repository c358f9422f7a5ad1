#include "agent/check/nan_verdicts.h"

#include <ranges>
#include <utility>

#include "agent/check/findings.h"
#include "agent/check/kernel_facts.h"
#include "agent/check/options.h"

namespace warpsight::agent {
namespace {

using protocol::FindingKind;
using protocol::Tally;

// One thread judges at a time.
constinit bool has_seen_nan = false;
constinit bool has_reported_nan = false;
constinit bool has_pass_met_infinity = false;  // The backward pass that is under way.
constinit std::atomic<std::uint64_t> scaled_overflows = 0;

// A loss scaler raises its scale until the backward pass overflows, and then skips that step. So an overflow there
// waits for the next kernel outside that pass to be given its results. With a scaler, that is the scaler's own.
constinit std::optional<Finding> overflow;

auto tickets_of(const Inspection& inspection) {
  return std::views::iota(inspection.first_ticket, inspection.first_ticket + inspection.ticket_count);
}

auto scans_after(const Inspection& inspection) {
  return tickets_of(inspection) |
         std::views::filter([&inspection](std::uint64_t number) { return !inspection.ticket(number).is_first; });
}

Tally tally_before(const Inspection& inspection, std::uint64_t number) {
  return inspection.tally(inspection.ticket(number).earlier);
}

Finding finding_of(const Inspection& inspection, FindingKind kind, std::uint64_t subject) {
  const Tally tally = inspection.tally(subject);
  Finding finding{inspection.finding};
  finding.record.kind = kind;
  finding.record.address = ~tally.peaks[kind == FindingKind::kNewInfinity ? Tally::kFirstInfinity : Tally::kFirstFlaw];
  finding.add(inspection.ticket(subject).memory, tally);
  if (kind == FindingKind::kArrivedNan) return finding;
  for (const std::uint64_t number : scans_after(inspection)) {
    if (inspection.ticket(number).earlier != 0)
      finding.add(inspection.ticket(number).memory, tally_before(inspection, number));
  }
  return finding;
}

// The first ticket after the launch whose tally passes, or 0.
template <typename Test>
std::uint64_t first_with(const Inspection& inspection, Test test) {
  for (const std::uint64_t number : scans_after(inspection)) {
    const Tally before = tally_before(inspection, number);
    if (test(before, inspection.ticket(number).is_unchanged ? before : inspection.tally(number))) return number;
  }
  return 0;
}

bool is_given_infinity(const Inspection& inspection) {
  return first_with(inspection, [](const Tally& before, const Tally&) { return before.infinities() > 0; }) != 0;
}

std::optional<Finding> find_cause(const Inspection& inspection) {
  for (const std::uint64_t number : tickets_of(inspection)) {
    if (!has_seen_nan && inspection.ticket(number).is_first && inspection.tally(number).counts[Tally::kFlaws] > 0)
      return finding_of(inspection, FindingKind::kArrivedNan, number);
  }
  if (first_with(inspection, [](const Tally& before, const Tally&) { return before.counts[Tally::kFlaws] > 0; }) != 0)
    return std::nullopt;
  // Once there is a NaN, it can come to this kernel unseen.
  if (has_reported_nan && (inspection.traits & kHasUnscannedMemory) != 0) return std::nullopt;
  if (const std::uint64_t output =
          first_with(inspection, [](const Tally&, const Tally& after) { return after.counts[Tally::kFlaws] > 0; }))
    return finding_of(inspection, FindingKind::kNewNan, output);
  if (!is_checking(protocol::kCheckInfinities) || is_given_infinity(inspection)) return std::nullopt;
  const bool makes_masks = (inspection.traits & kMakesMasks) != 0;
  const std::uint64_t output = first_with(inspection, [makes_masks](const Tally&, const Tally& after) {
    return (makes_masks ? after.counts[Tally::kPositiveInfinities] : after.infinities()) > 0;
  });
  return output != 0 ? std::optional(finding_of(inspection, FindingKind::kNewInfinity, output)) : std::nullopt;
}

void report(const Finding& finding) {
  has_reported_nan |= finding.record.kind != FindingKind::kNewInfinity;
  report_finding(finding);
}

}  // namespace

void judge_launch(const Inspection& inspection) {
  const bool is_backward = inspection.finding.launch.node.backward_stack != 0;
  if ((inspection.traits & kIsLossScaler) != 0 && std::exchange(overflow, std::nullopt)) scaled_overflows++;
  const auto has_overflowed = [](const Tally& before, const Tally&) {
    return before.counts[Tally::kFlaws] + before.counts[Tally::kPositiveInfinities] > 0;
  };
  if (!is_backward && (inspection.traits & kIsCollective) == 0 && first_with(inspection, has_overflowed) != 0)
    report_unclaimed_overflow();

  has_pass_met_infinity = is_backward && (has_pass_met_infinity || is_given_infinity(inspection));

  const std::optional<Finding> finding = find_cause(inspection);
  if (!finding) return;
  has_seen_nan |= finding->record.kind != FindingKind::kNewInfinity;
  const bool is_overflow = finding->record.kind == FindingKind::kNewInfinity || is_given_infinity(inspection) ||
                           (has_pass_met_infinity && (inspection.traits & kHasUnscannedMemory) != 0);
  if (is_backward && is_overflow) {
    if (!overflow) overflow = finding;
    return;
  }
  report_unclaimed_overflow();
  report(*finding);
}

void report_unclaimed_overflow() {
  if (const std::optional<Finding> finding = std::exchange(overflow, std::nullopt)) report(*finding);
}

std::uint64_t scaled_overflow_count() { return scaled_overflows; }

}  // namespace warpsight::agent
