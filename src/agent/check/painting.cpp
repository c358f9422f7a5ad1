#include "agent/check/painting.h"

#include "agent/check/findings.h"

namespace warpsight::agent {
namespace {

using protocol::FindingKind;
using protocol::Pattern;
using protocol::Tally;
using Stretches = device::PaintJob::Stretches;

constexpr std::uint64_t kCanarySize = 4096;

constexpr std::uint64_t kPaintedEnd = kWhollyPainted / 2;

// They take the first two stretches.
Stretches canaries_of(const Guarded& block) {
  const Address end = block.address() + block.size();
  return {{{std::max(block.address() - kCanarySize, block.pages.start), block.address(), Pattern::kCanary},
           {end, std::min(end + kCanarySize, block.pages.end()), Pattern::kCanary}}};
}

// They take the last two.
Stretches with_contents(Stretches stretches, const Guarded& block, Pattern pattern) {
  const Address end = block.address() + block.size();
  const bool is_whole = block.size() <= kWhollyPainted || block.memory.kind == protocol::MemoryKind::kDevice;
  stretches[2] = {block.address(), is_whole ? end : block.address() + kPaintedEnd, pattern};
  if (!is_whole) stretches[3] = {end - kPaintedEnd, end, pattern};
  return stretches;
}

void judge_damage(const Inspection& inspection) {
  const Tally tally = inspection.tally(inspection.first_ticket);
  if (tally.counts[Tally::kFlaws] == 0) return;
  Finding finding{inspection.finding};
  finding.record.address = ~tally.peaks[Tally::kFirstFlaw];
  finding.record.count = tally.counts[Tally::kFlaws];
  finding.add(inspection.ticket(inspection.first_ticket).memory);
  report_finding(finding);
}

void verify_and_paint(const Instruments& instruments, Address stream, FindingKind kind, const Guarded& verified,
                      const Stretches& painted, Occasion occasion) {
  const Ticket ticket{verified.memory};
  const Inspection* inspection =
      begin_inspection({judge_damage, finding_in(occasion.call, occasion.stack, kind), 0, &instruments}, {&ticket, 1});
  const std::uint64_t number = inspection != nullptr ? inspection->first_ticket : 0;
  const Stretches expected =
      kind == FindingKind::kDamagedCanary ? canaries_of(verified) : with_contents({}, verified, Pattern::kFreed);
  launch_paint(instruments, stream, number != 0 ? expected : Stretches{}, painted, number);
}

}  // namespace

void paint_new(const Instruments& instruments, Address stream, const Guarded& block, const Guarded* former,
               Occasion occasion) {
  const Stretches painted = with_contents(canaries_of(block), block, Pattern::kUnwritten);
  if (former == nullptr) return launch_paint(instruments, stream, {}, painted);
  verify_and_paint(instruments, stream, FindingKind::kWriteAfterFree, *former, painted, occasion);
}

void paint_freed(const Instruments& instruments, Address stream, const Guarded& block, Occasion occasion) {
  verify_and_paint(instruments, stream, FindingKind::kDamagedCanary, block, with_contents({}, block, Pattern::kFreed),
                   occasion);
}

void verify_canaries(const Instruments& instruments, Address stream, const Guarded& block, Occasion occasion) {
  verify_and_paint(instruments, stream, FindingKind::kDamagedCanary, block, {}, occasion);
}

void verify_freed(const Instruments& instruments, Address stream, const Guarded& block, Occasion occasion) {
  verify_and_paint(instruments, stream, FindingKind::kWriteAfterFree, block, {}, occasion);
}

}  // namespace warpsight::agent
