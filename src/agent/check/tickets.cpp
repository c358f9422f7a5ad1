#include "agent/check/tickets.h"

#include <mutex>

#include "agent/support/ring.h"
#include "agent/support/spin_lock.h"

namespace warpsight::agent {
namespace {

// The other half of the outcomes stays readable, as the earlier tallies of these.
constexpr std::uint64_t kMostTickets = device::kOutcomes / 2;
// So many more may be given out between is_recent and begin_inspection.
constexpr std::uint64_t kMargin = 1024;
// About as many as the next launch takes.
constexpr std::uint64_t kTicketsAhead = 4;

constinit SpinLock lock;
constinit std::array<Inspection, 4096> inspections{};
constinit std::array<Ticket, kMostTickets> all_tickets{};
constinit std::atomic<std::uint64_t> begun = 0;
constinit std::atomic<std::uint64_t> judged = 0;
constinit std::atomic<std::uint64_t> next_ticket = 1;

constinit SpinLock judging;

Inspection& inspection_at(std::uint64_t index) { return inspections[index % inspections.size()]; }

device::Outcome& outcome_of(const Inspection& inspection, std::uint64_t ticket) {
  return inspection.instruments->outcomes[ticket % device::kOutcomes];
}

bool is_complete(const Inspection& inspection) {
  if (std::atomic_ref(inspection.awaits_launch).load(std::memory_order_acquire)) return false;
  for (std::uint64_t ticket = inspection.first_ticket + inspection.ticket_count; ticket-- > inspection.first_ticket;) {
    if (inspection.ticket(ticket).is_unchanged) continue;
    if (std::atomic_ref(outcome_of(inspection, ticket).ticket).load(std::memory_order_acquire) != ticket) return false;
  }
  return true;
}

void judge_complete_ones() {
  for (; judged < begun; judged++) {
    const Inspection& inspection = inspection_at(judged);
    if (inspection.judge == nullptr) continue;
    if (!is_complete(inspection)) return;
    inspection.judge(inspection);
  }
}

}  // namespace

const Ticket& Inspection::ticket(std::uint64_t number) const { return all_tickets[number % kMostTickets]; }

protocol::Tally Inspection::tally(std::uint64_t number) const {
  return number != 0 ? outcome_of(*this, number).tally : protocol::Tally{};
}

Inspection* begin_inspection(Inspection inspection, std::span<const Ticket> tickets) {
  const std::scoped_lock guard(lock);
  const std::uint64_t oldest = judged;
  const std::uint64_t open_tickets = oldest < begun ? next_ticket - inspection_at(oldest).first_ticket : 0;
  if (begun - oldest == inspections.size() || open_tickets + tickets.size() > kMostTickets) return nullptr;
  inspection.first_ticket = next_ticket;
  inspection.ticket_count = tickets.size();
  // The first ones are in the order of those that follow them up.
  for (std::uint64_t first = next_ticket; const Ticket& ticket : tickets) {
    const Ticket& candidate = inspection.ticket(first);
    const bool follows_up = !ticket.is_first && first < next_ticket && candidate.is_first &&
                            candidate.memory.record.address == ticket.memory.record.address;
    all_tickets[next_ticket++ % kMostTickets] = {ticket.memory, ticket.is_first, follows_up ? first++ : ticket.earlier,
                                                 ticket.is_unchanged};
    prefetch_for_writing(inspection.ticket(next_ticket + kTicketsAhead));
  }
  Inspection& placed = inspection_at(begun) = inspection;
  begun++;
  prefetch_for_writing(inspection_at(begun));
  return &placed;
}

void note_launched(Inspection& inspection) {
  std::atomic_ref(inspection.awaits_launch).store(false, std::memory_order_release);
}

bool is_recent(std::uint64_t ticket) { return next_ticket - ticket < kMostTickets - kMargin; }

void judge_inspections() {
  if (judged == begun || !judging.try_lock()) return;
  const std::scoped_lock guard(std::adopt_lock, judging);
  judge_complete_ones();
}

void judge_all_inspections() {
  const std::scoped_lock guard(judging);
  judge_complete_ones();
}

JudgingPause::JudgingPause() { judging.lock(); }
JudgingPause::~JudgingPause() { judging.unlock(); }

void drop_inspections(Address context) {
  const std::scoped_lock guard(lock);
  for (std::uint64_t index = judged; index < begun; index++) {
    Inspection& inspection = inspection_at(index);
    if (inspection.judge != nullptr && inspection.instruments->context == context) inspection.judge = nullptr;
  }
}

}  // namespace warpsight::agent
