#include "core/debugger/frame_storage.h"

#include "core/model/fault_kind.h"

namespace warpsight {

using expr::Piece;
using expr::Unavailable;

FrameStorage::FrameStorage(Debuggee& debuggee, std::optional<Thread> thread, std::size_t physical)
    : debuggee_(debuggee), thread_(thread) {
  if (thread && physical > 0) pcs_ = debuggee.callers(*thread);
  pcs_.resize(physical);
  pcs_.insert(pcs_.begin(), thread ? thread->pc() : kNoAddress);
}

const Thread& FrameStorage::thread() const {
  if (!thread_) fail("no thread is on the GPU now");
  return *thread_;
}

CodeAddress FrameStorage::instruction_of(std::size_t level) const {
  const bool is_past = level > 0 || (stopped_after_their_fault(*thread().warp) & lane_bit(thread().lane)) != 0;
  return is_past ? call_before(pcs_[level]) : pcs_[level];
}

void FrameStorage::unavailable(std::string_view what) const {
  throw debuggee_.is_live() ? Unavailable::unreadable(what) : Unavailable::not_in_dump();
}

Bytes FrameStorage::read(MemoryRange range) {
  has_read_lane_state_ |= range.space == Space::kLocal || range.space == Space::kGeneric;
  if (!thread_ && range.space == Space::kGeneric) range.space = Space::kGlobal;
  if (std::optional<Bytes> bytes =
          range.space == Space::kGlobal ? debuggee_.target().read({}, range) : debuggee_.read_memory(thread(), range))
    return std::move(*bytes);
  constexpr std::uint64_t kNullPage = 4096;
  const bool is_flat = range.space == Space::kGeneric || range.space == Space::kGlobal;
  const std::string what = std::format(
      "no {}memory at {:#x}", is_flat ? "" : std::string(kSpaceNames.at(raw(range.space))) + " ", range.address);
  if (is_flat && range.address < kNullPage) throw Unavailable::unreadable(what);
  unavailable(what);
}

std::uint32_t FrameStorage::read(Register source) {
  has_read_lane_state_ |= !source.is_uniform();
  if (const std::optional<std::uint32_t> word = debuggee_.read_register(thread(), source)) return *word;
  unavailable("the kernel has no " + source.name());
}

void FrameStorage::write(Space space, std::uint64_t address, ByteView bytes) {
  if (!thread_ && space == Space::kGeneric) space = Space::kGlobal;
  debuggee_.control().write(space == Space::kGlobal ? LaneRef{} : thread().ref(), space, address, bytes);
}

void FrameStorage::write(Register target, std::uint32_t word) {
  debuggee_.control().write_register(thread().ref(), target, word);
}

FrameRules FrameStorage::rules_of(std::size_t level) {
  const CodePlace place = debuggee_.locate(thread(), instruction_of(level));
  std::optional<FrameRules> rules = place ? place.module->call_frames().at(instruction_of(level)) : std::nullopt;
  if (!rules) throw Unavailable::unreadable("a function that it called does not say where it keeps registers");
  return std::move(*rules);
}

std::uint32_t FrameStorage::word_at(const Piece& place) {
  return static_cast<std::uint32_t>(load_word({&builtin_type("unsigned int"), {place}}, *this));
}

Piece FrameStorage::place_in_callee(Register wanted) const {
  const auto saved = saved_.find(wanted);
  return saved != saved_.end() ? saved->second : Piece::in_register(wanted);
}

Piece FrameStorage::place_of(Register wanted) {
  for (; unwound_ + 1 < pcs_.size(); unwound_++) {
    const FrameRules rules = rules_of(unwound_);
    const std::uint32_t base = word_at(place_in_callee(rules.base)) + rules.frame_size;
    std::map<Register, Piece> next = saved_;
    for (const auto& [saved, offset] : rules.saved_at) next[saved] = Piece::in_memory(Space::kLocal, base + offset, 4);
    for (const auto& [saved, holder] : rules.saved_in) next[saved] = place_in_callee(holder);
    next[FrameRules().base] = Piece::of(bytes_of(base));
    saved_ = std::move(next);
  }
  Piece place = place_in_callee(wanted);
  has_met_spill |= place.kind == Piece::Kind::kMemory;
  return place;
}

std::uint32_t FrameStorage::frame_base() {
  const FrameRules rules = rules_of(pcs_.size() - 1);
  return word_in(rules.base) + rules.frame_size;
}

}  // namespace warpsight
