#include "agent/check/painting.h"

#include <utility>

#include "agent/check/findings.h"

namespace warpsight::agent {
namespace {

using protocol::FindingKind;
using protocol::Pattern;
using protocol::Tally;
using enum Pattern;

constexpr std::uint64_t kCanarySize = 4096;

constexpr std::uint64_t kPaintedEnd = kWhollyPainted / 2;

void judge_damage(const Inspection& inspection) {
  const Tally tally = inspection.tally(inspection.first_ticket);
  if (tally.counts[Tally::kFlaws] == 0) return;
  Finding finding{inspection.finding};
  finding.record.address = ~tally.peaks[Tally::kFirstFlaw];
  finding.record.count = tally.counts[Tally::kFlaws];
  finding.add(inspection.ticket(inspection.first_ticket).memory);
  report_finding(finding);
}

}  // namespace

void Painter::add(const Guarded& block, Change canaries, Change contents, Occasion occasion) {
  std::uint64_t ticket = 0;
  if (canaries.expected != kNone || contents.expected != kNone) {
    const FindingKind kind = canaries.expected != kNone ? FindingKind::kDamagedCanary : FindingKind::kWriteAfterFree;
    const Ticket wanted{block.memory};
    const Inspection* inspection = begin_inspection(
        {judge_damage, finding_in(occasion.call, occasion.stack, kind), 0, &instruments_}, {&wanted, 1});
    ticket = inspection != nullptr ? inspection->first_ticket : 0;
  }
  const auto stretch = [](Address start, Address end, Change change) {
    const bool is_left = change.expected == kNone && change.painted == kNone;
    return is_left ? device::Stretch{} : device::Stretch{start, end, change.expected, change.painted};
  };
  const Address start = block.address();
  const Address end = start + block.size();
  const bool is_whole = block.size() <= kWhollyPainted || block.memory.kind == protocol::MemoryKind::kDevice;
  rows_[count_++] = {{stretch(std::max(start - kCanarySize, block.pages.start), start, canaries),
                      stretch(start, is_whole ? end : start + kPaintedEnd, contents),
                      stretch(is_whole ? end : end - kPaintedEnd, end, contents),
                      stretch(end, std::min(end + kCanarySize, block.pages.end()), canaries)},
                     ticket};
}

void Painter::paint_new(const Guarded& block) { add(block, {kNone, kCanary}, {kNone, kUnwritten}, {}); }

void Painter::paint_freed(const Guarded& block, Occasion occasion) { add(block, {kCanary}, {kNone, kFreed}, occasion); }

void Painter::renew(const Guarded& block, Occasion occasion) {
  add(block, {kNone, kCanary}, {kFreed, kUnwritten}, occasion);
}

void Painter::verify_canaries(const Guarded& block, Occasion occasion) { add(block, {kCanary}, {}, occasion); }

void Painter::verify_freed(const Guarded& block, Pattern expected, Occasion occasion) {
  add(block, {}, {expected}, occasion);
}

void Painter::launch() { launch_paint(instruments_, stream_, std::span(rows_).first(std::exchange(count_, 0))); }

}  // namespace warpsight::agent
