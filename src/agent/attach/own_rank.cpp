#include "agent/attach/own_rank.h"

#include <unistd.h>

#include <algorithm>

#include "agent/recorder/collectives.h"
#include "agent/support/choices.h"

namespace warpsight::agent {
namespace {

constexpr std::size_t kMostVariables = 1 << 14;

// Not by getenv, since another thread's setenv may free the list meanwhile.
void copy_variables(std::span<char> room) {
  const MovingMemory memory;
  const Address list = load(memory, address_of(static_cast<void*>(&environ)));
  for (std::size_t index = 0; list != 0 && index < kMostVariables; index++) {
    const Address entry = load(memory, list + (index * sizeof(Address)));
    if (entry == 0) return;
    std::array<char, 512> buffer{};
    memory.read(entry, buffer.data(), buffer.size() - 1);  // It stops short at the end of a mapping.
    const std::string_view text = buffer.data();
    const std::string_view name(buffer.data(), std::min(text.find('='), text.size()));
    const bool is_wanted =
        std::ranges::count(protocol::kRankVariables, name) > 0 || std::ranges::count(protocol::kJobVariables, name) > 0;
    if (!is_wanted || text.size() + 1 >= std::min(buffer.size(), room.size())) continue;
    std::ranges::copy(text, room.begin());
    room = room.subspan(text.size() + 1);
  }
}

}  // namespace

void describe_rank(protocol::RankFacts& facts) {
  facts.is_filled = 1;
  facts.nccl = nccl_place();
  copy_variables(facts.variables);
}

bool has_rank(std::string_view ranks) {
  protocol::RankFacts facts{};
  describe_rank(facts);
  const auto value_of = [&facts](std::string_view name) {
    std::string_view value;
    any_piece({facts.variables.data(), facts.variables.size()}, '\0', [&](std::string_view entry) {
      if (!entry.starts_with(name) || entry.size() == name.size() || entry[name.size()] != '=') return false;
      value = {entry.data() + name.size() + 1, entry.size() - name.size() - 1};
      return true;
    });
    return value;
  };
  const auto own = protocol::choose_rank(value_of, facts.nccl);
  const auto chosen = protocol::rank_range_in(ranks);
  return own && chosen && own->rank >= chosen->first && own->rank <= chosen->last;
}

}  // namespace warpsight::agent
