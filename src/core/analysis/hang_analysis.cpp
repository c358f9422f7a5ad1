#include "core/analysis/hang_analysis.h"

#include <format>

#include "base/byte_reader.h"
#include "base/log.h"
#include "core/cubin/names.h"

namespace warpsight {
namespace {

// Each costs a few milliseconds of a live GPU's pause.
constexpr std::size_t kMostPartiesRead = 8;
constexpr std::size_t kMostPartiesShown = 16;

LaneRef first_thread(const LaneGroup& lane_group) { return {lane_group.warp->ref, first_lane(lane_group.lanes)}; }

// NVIDIA calls the word opaque. This is how sm_90 was seen to fill it: the counts are negative, and rise to 0.
std::optional<Mbarrier> decode_mbarrier(std::uint64_t word) {
  const auto negated = [word](unsigned first) { return static_cast<std::uint32_t>(-(word >> first) & 0xfffff); };
  const Mbarrier state{static_cast<std::uint32_t>(word >> 63), negated(1), negated(43),
                       -(static_cast<std::int64_t>(word << 22) >> 43)};
  return state.expected_arrivals != 0 ? std::optional(state) : std::nullopt;
}

std::optional<WaitKind> kind_of(Wait wait, const Party& party) {
  switch (wait) {
    case Wait::kNone: return std::nullopt;
    case Wait::kBarrier:
      return party.barrier == 0U && !party.barrier_threads ? WaitKind::kBlockBarrier : WaitKind::kNamedBarrier;
    case Wait::kClusterBarrier: return WaitKind::kClusterBarrier;
    case Wait::kWarpSync: return WaitKind::kWarpSync;
    case Wait::kMbarrier: return WaitKind::kMbarrier;
    case Wait::kPoll: return WaitKind::kPoll;
    default: return WaitKind::kEmptyLoop;
  }
}

CodeAddress shown_instruction(const TeamMember& member) {
  if (member.wait == Wait::kNone || member.wait == Wait::kWarpSync) return member.lane_group->pc;
  if (is_at_barrier(member.wait) || !member.point.loop) return member.point.instruction;
  return member.point.function + member.point.loop->load;
}

// Those of one grid, or of all if there is none.
std::set<std::pair<GridId, Dim3>> resident_blocks(const std::vector<Device>& devices, const LaneGroup* of) {
  std::set<std::pair<GridId, Dim3>> blocks;
  for (const Device& device : devices) {
    for (const Warp& warp : device.warps) {
      if (of == nullptr || (device.id == of->device->id && warp.grid == of->warp->grid))
        blocks.emplace(warp.grid, warp.block_idx);
    }
  }
  return blocks;
}

bool still_waits(const TeamMember& member, const std::vector<Device>& devices) {
  const Warp& before = *member.lane_group->warp;
  const auto device = std::ranges::find(devices, before.ref.device, &Device::id);
  const Warp* now = device != devices.end() ? device->warp(before.ref) : nullptr;
  if (now == nullptr || now->grid != before.grid || now->block_idx != before.block_idx || now->valid != before.valid)
    return false;
  const std::optional<WaitLoop>& loop = member.point.loop;
  for (const std::uint32_t lane : SetBits(member.lane_group->lanes)) {
    const std::uint64_t offset = now->pcs[lane] - member.point.function;
    if (now->pcs[lane] != member.lane_group->pc && (!loop || offset < loop->first || offset > loop->last)) return false;
  }
  return true;
}

void add_threads(Party& party, const std::vector<std::uint32_t>& warps, std::uint64_t threads) {
  party.threads += threads;
  for (const std::uint32_t warp : warps) {
    const auto place = std::ranges::lower_bound(party.warp_indexes, warp);
    if (place == party.warp_indexes.end() || *place != warp) party.warp_indexes.insert(place, warp);
  }
}

}  // namespace

HangAnalysis::HangAnalysis(Inspect& target, const Census& census, CodeMap& code)
    : target_(target), code_(code), team_(most_stalled_team(census, code)) {
  first_blocks_ = resident_blocks(target.devices(), team_.members.empty() ? nullptr : team_.members.front().lane_group);
  if (team_.stall == Stall::kNone) {
    for (TeamMember& member : team_.members) member.wait = Wait::kNone;
  }
  gathered_ = gather(team_.members);
  others_ = gather(team_.others_running);
  std::size_t read = 0;
  for (Gathered& gathered : gathered_) {
    const Wait wait = gathered.first->wait;
    if ((wait == Wait::kPoll || wait == Wait::kMbarrier) && read++ < kMostPartiesRead) read_watched(gathered);
  }
}

std::optional<std::uint32_t> HangAnalysis::read_word(const LaneGroup& lane_group, const WordSource& word) const {
  if (word.kind == WordSource::Kind::kNumber) return word.number;
  if (word.kind == WordSource::Kind::kRegister) {
    if (const auto column = target_.register_column(lane_group.warp->ref, word.source))
      return (*column)[first_lane(lane_group.lanes)];
  } else if (word.kind == WordSource::Kind::kParameter) {
    if (const auto bytes = target_.read(first_thread(lane_group), {word.number, 4, Space::kParameter}))
      return ByteReader(*bytes, "a parameter").read<std::uint32_t>();
  }
  return std::nullopt;
}

std::vector<HangAnalysis::Gathered> HangAnalysis::gather(const std::vector<TeamMember>& members) const {
  std::vector<Gathered> all;
  for (const TeamMember& member : members) {
    const LaneGroup& lane_group = *member.lane_group;
    Party party;
    party.block_idx = lane_group.warp->block_idx;
    if (const auto& barrier = member.point.barrier; barrier && member.wait == Wait::kBarrier) {
      if (const auto id = read_word(lane_group, barrier->id)) party.barrier = *id & 15;
      const std::uint32_t threads = read_word(lane_group, barrier->threads).value_or(0) >> barrier->threads_shift;
      if (threads != 0) party.barrier_threads = threads;
    }
    party.waiting_at = kind_of(member.wait, party);
    auto same = std::ranges::find_if(all, [&](const Gathered& other) {
      return shown_instruction(*other.first) == shown_instruction(member) && other.first->wait == member.wait &&
             other.first->lane_group->callers == lane_group.callers && other.party.block_idx == party.block_idx &&
             other.party.barrier == party.barrier;
    });
    if (same == all.end()) same = all.insert(all.end(), {party, &member, {}});
    add_threads(same->party, {warp_index(lane_group)}, std::popcount(lane_group.lanes));
  }
  return all;
}

void HangAnalysis::read_watched(Gathered& gathered) const {
  const LaneGroup& lane_group = *gathered.first->lane_group;
  const std::optional<WaitLoop>& loop = gathered.first->point.loop;
  if (!loop) return;
  Party& party = gathered.party;
  party.space = loop->space;
  std::uint64_t address = loop->displacement;
  for (const WaitLoop::Term& term : loop->terms) {
    const auto low = read_word(lane_group, term.low);
    const auto high = read_word(lane_group, term.high);
    if (!low || !high) return;
    address += (std::uint64_t{*high} << 32 | *low) * term.scale;
  }
  if (loop->space == Space::kShared) address &= kSharedOffsetMask;
  party.address = Hex{address};
  gathered.watched = {address, std::min(loop->size, 8U), loop->space};
  const std::optional<Bytes> bytes = target_.read(first_thread(lane_group), *gathered.watched);
  if (!bytes) return;
  const auto word = ByteReader(*bytes, "memory").read_versioned<std::uint64_t>(bytes->size());
  party.value = Hex{word};
  if (loop->kind == WaitLoop::Kind::kMbarrier) party.mbarrier = decode_mbarrier(word);
}

HangAnalysis::Traces HangAnalysis::read_traces() const {
  std::set<Register> changing;
  for (const TeamMember& member : team_.members) {
    if (member.point.loop) changing.insert(member.point.loop->written.begin(), member.point.loop->written.end());
  }
  Traces traces;
  for (const Gathered& gathered : gathered_) {
    if (gathered.first->wait == Wait::kNone || traces.size() >= 2 * kMostPartiesRead) continue;
    const LaneGroup& lane_group = *gathered.first->lane_group;
    traces.push_back(gathered.watched ? target_.read(first_thread(lane_group), *gathered.watched) : std::nullopt);
    std::optional<Bytes>& trace = traces.emplace_back();
    const std::optional<WarpRegisters> registers = target_.registers(lane_group.warp->ref);
    if (!registers) continue;
    const auto add = [&](Register::File file, const std::vector<std::uint32_t>& values) {
      for (std::uint32_t number = 0; number < values.size(); number++) {
        if (!changing.contains({file, number})) append(*trace, bytes_of(values[number]));
      }
    };
    trace.emplace();
    add(Register::File::kGeneral, registers->lanes[first_lane(lane_group.lanes)].general);
    add(Register::File::kUniform, registers->uniform.general);
  }
  return traces;
}

void HangAnalysis::compare(const Traces& before) {
  const std::vector<Device>& devices = target_.devices();
  const auto has_moved = [&](const TeamMember& member) {
    return member.wait != Wait::kNone && !still_waits(member, devices);
  };
  // First, as the deadline can cut the reading short, and half a look must leave no mark.
  have_waiters_moved_ = std::ranges::any_of(team_.members, has_moved) || read_traces() != before;
  have_blocks_changed_ =
      first_blocks_ != resident_blocks(devices, team_.members.empty() ? nullptr : team_.members.front().lane_group);
  looks_ = 2;
  write_log(LogLevel::kDebug, "second look: blocks changed {}, waiters moved {}", have_blocks_changed_,
            have_waiters_moved_);
}

VerdictKind HangAnalysis::kind() const {
  // Nothing outside a block can end a wait at its barriers, or an empty loop.
  const bool is_hopeless = team_.stall >= Stall::kEmptyLoop && !have_waiters_moved_;
  if (!is_hopeless && (have_blocks_changed_ || have_waiters_moved_)) return VerdictKind::kProgressing;
  if (team_.members.empty()) return VerdictKind::kGpuIdle;
  switch (team_.stall) {
    case Stall::kBarriers: return looks_ == 2 ? VerdictKind::kDeadlock : VerdictKind::kBarrierWait;
    case Stall::kEmptyLoop: return looks_ == 2 ? VerdictKind::kEndlessLoop : VerdictKind::kRunning;
    case Stall::kMbarrier: return VerdictKind::kMbarrierWait;
    case Stall::kPolling: return VerdictKind::kPolling;
    default: return VerdictKind::kRunning;
  }
}

// Running threads that are on one line make one party.
std::vector<Party> HangAnalysis::with_frames(const std::vector<const Gathered*>& chosen) const {
  const auto is_same_line = [](const Frame& a, const Frame& b) {
    return a.file == b.file && a.line == b.line && a.symbol == b.symbol;
  };
  std::vector<Party> parties;
  for (const Gathered* gathered : chosen) {
    const LaneGroup& lane_group = *gathered->first->lane_group;
    Party party = gathered->party;
    party.frames = code_.frames(lane_group.device->id, lane_group.grid, shown_instruction(*gathered->first),
                                lane_group.callers != nullptr ? *lane_group.callers : CallChain());
    const auto same = std::ranges::find_if(parties, [&](const Party& other) {
      return !other.waiting_at && !party.waiting_at && other.block_idx == party.block_idx &&
             std::ranges::equal(other.frames, party.frames, is_same_line);
    });
    if (same != parties.end()) {
      add_threads(*same, party.warp_indexes, party.threads);
    } else if (parties.size() < kMostPartiesShown) {
      parties.push_back(std::move(party));
    }
  }
  return parties;
}

Verdict HangAnalysis::verdict() const {
  Verdict verdict;
  verdict.kind = kind();
  verdict.looks = looks_;
  if (team_.members.empty()) return verdict;
  const LaneGroup& lane_group = *team_.members.front().lane_group;
  verdict.device = raw(lane_group.device->id);
  verdict.grid_id = raw(lane_group.warp->grid);
  const CodePlace entry = code_.locate(lane_group.device->id, lane_group.grid,
                                       lane_group.grid != nullptr ? lane_group.grid->entry : kNoAddress);
  if (entry) verdict.kernel = fold_templates(demangled_name(entry.function->mangled_name()), "");
  verdict.resident_blocks = team_.resident_blocks;
  if (verdict.kind == VerdictKind::kProgressing) return verdict;
  verdict.waiting_blocks = team_.waiting_blocks;

  // Those at barriers wait for the rest of their team, and those in loops for whoever still runs.
  const bool has_barrier = std::ranges::any_of(team_.members, is_at_barrier, &TeamMember::wait);
  std::vector<const Gathered*> waits;
  std::vector<const Gathered*> awaited;
  for (const Gathered& gathered : gathered_) {
    const Wait wait = gathered.first->wait;
    const bool is_waiting = has_barrier ? is_at_barrier(wait) : wait == Wait::kPoll || wait == Wait::kMbarrier;
    (is_waiting ? waits : awaited).push_back(&gathered);
  }
  for (const Gathered& gathered : others_) {
    if (gathered.first->wait == Wait::kNone) awaited.push_back(&gathered);
  }
  verdict.waits = with_frames(waits);
  verdict.awaited = with_frames(awaited);
  return verdict;
}

}  // namespace warpsight
