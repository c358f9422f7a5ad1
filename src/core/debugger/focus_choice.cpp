#include "core/debugger/focus_choice.h"

#include <algorithm>
#include <set>

#include "core/debugger/table.h"
#include "core/expr/tokens.h"

namespace warpsight {

FocusChoice FocusChoice::parse(std::string_view text) {
  FocusChoice choice;
  const std::map<std::string_view, std::optional<std::uint32_t>*> numbers{
      {"device", &choice.device}, {"kernel", &choice.kernel}, {"grid", &choice.grid},
      {"sm", &choice.sm},         {"warp", &choice.warp},     {"lane", &choice.lane}};
  const auto is_name = [&numbers](std::string_view word) {
    return numbers.contains(word) || word == "block" || word == "thread";
  };
  const std::vector<std::string_view> words = words_of(text);
  for (auto word = words.begin(); word != words.end();) {
    const std::string_view name = *word++;
    if (!is_name(name))
      throw expr::Mistake(text, name.data() - text.data(),
                          "this must be device, kernel, grid, block, thread, sm, warp or lane");
    const auto end = std::find_if(word, words.end(), is_name);
    if (end == word) continue;
    const std::optional<Dim3> index = parse_index({word->begin(), std::prev(end)->end()});
    if (!index || (numbers.contains(name) && *index != Dim3{index->x, 0, 0}))
      throw expr::Mistake(text, word->data() - text.data(),
                          numbers.contains(name) ? "a number is needed here" : "X, X,Y or X,Y,Z is needed here");
    if (numbers.contains(name)) {
      *numbers.at(name) = index->x;
    } else {
      (name == "block" ? choice.block : choice.thread) = index;
    }
    word = end;
  }
  return choice;
}

Thread FocusChoice::find(Debuggee& debuggee, const std::optional<Thread>& present) const {
  const auto fits = [](const auto& wanted, const auto& actual) { return !wanted || *wanted == actual; };
  const ThreadId now = present ? present->id() : ThreadId();
  std::optional<Thread> best;
  int best_likeness = -1;
  std::set<std::pair<DeviceId, GridId>> grids;
  for (const Thread& leader : debuggee.warps()) {
    const Warp& candidate = *leader.warp;
    grids.emplace(candidate.ref.device, candidate.grid);
    if (!fits(device, raw(candidate.ref.device)) || !fits(kernel, grids.size() - 1) ||
        !fits(grid, raw(candidate.grid)) || !fits(block, candidate.block_idx) || !fits(sm, candidate.ref.sm) ||
        !fits(warp, candidate.ref.slot))
      continue;
    for (const std::uint32_t number : SetBits(candidate.valid)) {
      const ThreadId id = leader.in_lane(number).id();
      if (!fits(lane, number) || !fits(thread, id.thread)) continue;
      const std::array same{id.device == now.device, id.grid == now.grid,
                            id.block == now.block,   present && candidate.ref.sm == present->warp->ref.sm,
                            id.thread == now.thread, present && leader.warp == present->warp,
                            number == leader.lane};
      int likeness = 0;
      for (const bool is_same : same) likeness = (2 * likeness) + (is_same ? 1 : 0);
      if (likeness > best_likeness) std::tie(best, best_likeness) = std::pair(leader.in_lane(number), likeness);
    }
  }
  if (!best)
    fail(
        "no such thread is on the GPU: it has exited, has not started, or does not exist; 'info blocks' and 'info "
        "warps' list those that are");
  return *best;
}

}  // namespace warpsight
