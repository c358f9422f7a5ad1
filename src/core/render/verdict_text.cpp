#include "core/render/verdict_text.h"

#include <format>

#include "core/render/memory_text.h"
#include "core/render/stack_text.h"
#include "core/report/verdict_summary.h"

namespace warpsight {
namespace {

constexpr std::size_t kMostParties = 4;

void draw_parties(Page& page, std::string_view label, const std::vector<Party>& parties, bool is_full) {
  const std::size_t count = is_full ? parties.size() : std::min(parties.size(), kMostParties);
  for (const Party& party : std::span(parties).first(count)) {
    const Frame* own = own_frame(party.frames);
    page.line(2, std::format("{:13}{} {} at {}", &party == parties.data() ? label : "", who_text(party),
                             wait_text(party), own != nullptr ? place_text(*own, is_full) : "an unknown place"));
    if (party.memory) page.line(15, "That address is " + memory_text(*party.memory) + ".");
    const std::optional<Mbarrier>& state = party.mbarrier;
    if (state && state->pending_arrivals == state->expected_arrivals && state->pending_bytes == 0)
      page.line(15,
                "Nothing has arrived in this phase. If the wait was meant for the one before, its parity is wrong.");
  }
  if (count < parties.size()) page.line(15, "... and more; --full shows them", Page::Tone::kFaint);
}

}  // namespace

void draw_verdict(Page& page, const Verdict& verdict, bool is_full) {
  if (verdict.waits.empty()) return;
  draw_parties(page, "Waiting:", verdict.waits, is_full);
  draw_parties(page, "Waited for:", verdict.awaited, is_full);
  if (verdict.resident_blocks > 1 && verdict.waiting_blocks > 0) {
    page.line(2, std::format("Every thread waits in {} of its {}.", with_commas(verdict.waiting_blocks),
                             counted(verdict.resident_blocks, "resident block")));
  }
}

}  // namespace warpsight
