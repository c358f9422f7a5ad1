#include "client/job/disagreement.h"

#include <algorithm>
#include <ranges>

#include "base/text.h"

namespace warpsight::job {
namespace {

constexpr std::size_t kMostSides = 4;

// Members that have made the same calls.
struct Side {
  Member sample;
  Participants participants;
};

// The largest first.
template <typename KeyOf>
std::vector<Side> sides_by(const JobCommunicator& communicator, KeyOf key_of) {
  std::map<decltype(key_of(Member())), std::size_t> known;
  std::vector<Side> sides;
  for (const Member& member : std::views::values(communicator.members)) {
    const auto [found, is_new] = known.try_emplace(key_of(member), sides.size());
    if (is_new) sides.push_back({member, {}});
    sides[found->second].participants.push_back(member.participant);
  }
  std::ranges::stable_sort(sides, std::greater(), [](const Side& side) { return side.participants.size(); });
  return sides;
}

std::vector<Side> sides_of(const JobCommunicator& communicator) {
  return sides_by(communicator, [](const Member& member) { return &member.calls(); });
}

// The numbers that at least the first side has kept, and that another has too.
template <typename Differ>
std::optional<std::uint64_t> first_difference(const std::vector<Side>& sides, Differ differ) {
  std::optional<std::uint64_t> first;
  const Member& most = sides.front().sample;
  const Member& furthest =
      std::ranges::max_element(sides, {}, [](const Side& side) { return side.sample.calls().collectives; })->sample;
  for (const Side& side : sides) {
    for (const Member* other : {&most, &furthest}) {
      const std::uint64_t last = std::min(side.sample.calls().collectives, other->calls().collectives);
      for (std::uint64_t number = std::max(side.sample.first_kept(), other->first_kept());
           &side.sample != other && number <= last && (!first || number < *first); number++) {
        if (differ(side.sample, *other, number)) first = number;
      }
    }
  }
  return first;
}

bool has_other_arguments(const Member& one, const Member& other, std::uint64_t number) {
  return static_cast<const Collective&>(*one.collective(number)) != *other.collective(number);
}

bool is_one_line_ahead(const Member& one, const Member& other, std::uint64_t number) {
  const LedgerCall* next = other.collective(number + 1);
  return next != nullptr && next->place == one.collective(number)->place &&
         next->place != other.collective(number)->place;
}

bool is_shifted(const Member& one, const Member& other, std::uint64_t number) {
  return is_one_line_ahead(one, other, number) || is_one_line_ahead(other, one, number);
}

Disagreement describe(const JobCommunicator& communicator, std::uint64_t number, bool is_by_place) {
  std::vector<Side> sides = sides_by(communicator, [&](const Member& member) {
    const LedgerCall* call = member.collective(number);
    return call == nullptr ? std::nullopt : std::optional(std::pair(Collective(*call), is_by_place ? call->place : ""));
  });
  std::erase_if(sides, [number](const Side& side) { return side.sample.collective(number) == nullptr; });
  const bool has_majority = sides[0].participants.size() > sides[1].participants.size();
  if (has_majority) std::ranges::rotate(sides, sides.begin() + 1);
  Participants odd;
  for (const Side& side : std::span(sides).first(sides.size() - (has_majority ? 1 : 0)))
    odd.insert(odd.end(), side.participants.begin(), side.participants.end());
  const std::size_t left_out = sides.size() - std::min(sides.size(), kMostSides);
  const bool is_oldest = number > 1 && std::ranges::any_of(sides, [number](const Side& side) {
                           return side.sample.first_kept() == number;
                         });
  const std::string list = join(std::span(sides).subspan(left_out), "; ", [number](const Side& side) {
    return std::format("{} called {}", ranks_text(side.participants), call_text(*side.sample.collective(number)));
  });
  std::string text =
      std::format("{} at collective {} on {}: {}{}.",
                  is_by_place ? "a call was probably skipped. The ranks' lines first differ" : "ranks disagree",
                  with_commas(number), communicator_text(communicator), list,
                  left_out > 0 ? std::format("; and {}", counted(left_out, "more variant")) : "");
  if (is_oldest) text += " That is the oldest call that is kept, so they may have parted earlier.";
  CallTable table = calls_around(communicator, number);
  table.first_difference = number;
  return {odd_of(is_by_place ? "skipped-call" : "mismatch", text, is_by_place, odd), std::move(table)};
}

}  // namespace

std::optional<Disagreement> find_mismatch(const JobCommunicator& communicator) {
  const auto number = first_difference(sides_of(communicator), has_other_arguments);
  return number ? std::optional(describe(communicator, *number, false)) : std::nullopt;
}

std::optional<Disagreement> find_skipped_call(const JobCommunicator& communicator) {
  const std::vector<Side> sides = sides_of(communicator);
  const auto number = first_difference(sides, is_shifted);
  const auto mismatch = first_difference(sides, has_other_arguments);
  if (!number || (mismatch && *mismatch <= *number)) return std::nullopt;
  return describe(communicator, *number, true);
}

CallTable calls_around(const JobCommunicator& communicator, std::uint64_t number) {
  constexpr std::uint64_t kBefore = 5;
  constexpr std::uint64_t kAfter = 2;
  std::uint64_t last = 0;
  for (const Member& member : std::views::values(communicator.members))
    last = std::max(last, member.calls().collectives);
  CallTable table{communicator_text(communicator), number > kBefore ? number - kBefore : 1, {}, {}};
  const auto cells_of = [&](const Member& member) {
    std::vector<std::string> cells;
    for (std::uint64_t row = table.first_number; row <= std::min(last, number + kAfter); row++) {
      const LedgerCall* call = member.collective(row);
      cells.push_back(call != nullptr ? call_text(*call) : row < member.first_kept() ? "no longer kept" : "not called");
    }
    return cells;
  };
  // Sorted in two steps, since a communicator may have thousands of members but has few kinds of them.
  std::map<std::vector<std::string>, Participants> columns;
  for (const Side& side : sides_of(communicator))
    std::ranges::copy(side.participants, std::back_inserter(columns[cells_of(side.sample)]));
  for (const auto& [cells, participants] : columns) table.columns.push_back({ranks_text(participants), cells});
  return table;
}

}  // namespace warpsight::job
