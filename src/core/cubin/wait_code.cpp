#include "core/cubin/wait_code.h"

#include "core/cubin/instruction_word.h"

namespace warpsight {
namespace {

using Operations = std::initializer_list<std::uint32_t>;

// An operation is the low nine bits, and an opcode has the three of its operands' form too.
constexpr std::uint32_t kReadClock = 0x005, kReadUniformClock = 0x1cb;
constexpr std::uint32_t kBar = 0x11d, kBsync = 0x141, kBra = 0x147, kWarpSync = 0x148, kNanosleep = 0x15d;
constexpr std::uint32_t kLd = 0x180, kLdg = 0x181, kLdc = 0x182, kLdl = 0x183, kLds = 0x184, kLdcu = 0x1ac;
constexpr std::uint32_t kAtom = 0x18a, kAtomCas = 0x18b, kAtoms = 0x18c, kAtomsCas = 0x18d;
constexpr std::uint32_t kAtomg = 0x1a8, kAtomgCas = 0x1a9;
constexpr std::uint32_t kS2ur = 0x1c3, kFence = 0x1c6, kShuffle = 0x189, kCacheControl = 0x18f, kMembar = 0x192;
constexpr std::uint32_t kErrbar = 0x1ab, kPhaseCheck = 0x5a7, kClusterWait = 0xdc7;
constexpr std::uint32_t kZeroRegister = 255;

constexpr std::uint64_t kFarthestBarrier = 12 * kInstructionSize;
constexpr std::uint64_t kLongestLoop = 96 * kInstructionSize;

bool is_one_of(std::uint32_t operation, Operations list) { return std::ranges::count(list, operation) > 0; }
bool is_atomic(std::uint32_t operation) {
  return is_one_of(operation, {kAtom, kAtomCas, kAtoms, kAtomsCas, kAtomg, kAtomgCas});
}

// Arithmetic, and reads of constants and special registers.
bool only_computes(std::uint32_t operation) { return operation < 0x11c || is_one_of(operation, {kLdc, kLdcu, kS2ur}); }

// Convergence, yielding, sleeping, fences and exchanges within the warp.
bool is_harmless_in_wait(std::uint32_t operation) {
  return only_computes(operation) ||
         is_one_of(operation, {kBsync, 0x142, 0x145, 0x146, kWarpSync, 0x155, kNanosleep, kLdl, kShuffle, kCacheControl,
                               kMembar, kErrbar, kFence, kReadUniformClock});
}

WordSource number(std::uint64_t value) { return {WordSource::Kind::kNumber, static_cast<std::uint32_t>(value), {}}; }
constexpr WordSource kUnknown{WordSource::Kind::kUnknown, 0, {}};

}  // namespace

WaitCode::WaitCode(ByteView code, int architecture) : code_(code), architecture_(architecture) {
  const MachineCode machine(code, architecture);
  for (std::uint64_t at = 0; at + kInstructionSize <= code.size(); at += kInstructionSize) {
    if (const auto target = machine.branch_target(at)) branches_.emplace_back(at, *target);
  }
}

std::uint64_t WaitCode::bits(std::uint64_t offset, unsigned first, unsigned count) const {
  return InstructionWord(code_, offset).bits(first, count);
}

// A branch has a second condition of its own.
bool WaitCode::is_guarded(std::uint64_t offset) const {
  constexpr std::uint64_t kTruePredicate = 7;
  if (bits(offset, 12, 4) != kTruePredicate) return true;
  return operation(offset) == kBra &&
         (opcode(offset) != 0x947 || bits(offset, 87, 4) != kTruePredicate || bits(offset, 32, 2) != 0);
}

WordSource WaitCode::general(std::uint64_t offset, unsigned first, std::uint32_t word) const {
  const std::uint32_t index = bits(offset, first, 8);
  return index == kZeroRegister ? number(0)
                                : WordSource{WordSource::Kind::kRegister, 0, {Register::File::kGeneral, index + word}};
}

WordSource WaitCode::uniform(std::uint64_t offset, unsigned first, std::uint32_t word) const {
  const unsigned width = architecture_ >= 100 ? 8 : 6;
  const std::uint32_t index = bits(offset, first, width);
  return index + 1 == 1U << width
             ? number(0)
             : WordSource{WordSource::Kind::kRegister, 0, {Register::File::kUniform, index + word}};
}

// In registers; too many where it is in doubt.
std::uint32_t WaitCode::result_width(std::uint64_t offset) const {
  const std::uint32_t own = operation(offset);
  const bool sets_only_predicates = is_one_of(own, {0x00b, 0x00c, 0x01c, 0x02a, 0x034, 0x08c, 0x09c});
  const bool is_control = own == 0x118 || own == 0x11a || own == kBar || (own >= 0x140 && own < 0x160 && own != 0x155);
  const bool only_stores = (own >= 0x185 && own <= 0x188) || is_one_of(own, {0x18e, 0x1a6});
  if (sets_only_predicates || is_control || only_stores || opcode(offset) == kPhaseCheck ||
      is_one_of(own, {kCacheControl, kMembar, kErrbar, kFence}))
    return 0;
  if (is_atomic(own) || is_one_of(own, {kLd, kLdg, kLdc, kLdl, kLds, kLdcu, 0x0b9})) {
    const std::uint64_t size = bits(offset, 73, 3);
    return size >= 6 ? 4 : size == 5 || (size == 2 && is_atomic(own)) ? 2 : 1;
  }
  const bool is_move = own == 0x002 && opcode(offset) != 0x402;
  const bool is_single =
      is_one_of(own, {0x006, 0x007, 0x010, 0x011, 0x012, 0x016, 0x019, 0x020, 0x021, 0x023,    0x024, 0x031,
                      0x036, 0x086, 0x090, 0x091, 0x092, 0x099, 0x0ca, 0x100, 0x119, kShuffle, kS2ur});
  return is_move || is_single || (own == 0x082 && architecture_ < 100) ? 1 : 2;
}

std::vector<Register> WaitCode::results(std::uint64_t offset) const {
  const std::uint32_t own = operation(offset);
  const bool is_uniform = (own >= 0x080 && own < 0x100) || is_one_of(own, {kLdcu, kS2ur, kReadUniformClock});
  std::vector<Register> all;
  for (std::uint32_t word = 0; word < result_width(offset); word++) {
    const WordSource result = is_uniform ? uniform(offset, 16, word) : general(offset, 16, word);
    if (result.kind == WordSource::Kind::kRegister && copied_word(offset, word) != result) all.push_back(result.source);
  }
  return all;
}

bool WaitCode::is_written(std::uint64_t first, std::uint64_t end, const WordSource& word) const {
  for (std::uint64_t at = first; at < end && word.kind == WordSource::Kind::kRegister; at += kInstructionSize) {
    if (std::ranges::count(results(at), word.source) > 0) return true;
  }
  return false;
}

// What the instruction puts in that word of its result, if it is only a copy.
std::optional<WordSource> WaitCode::copied_word(std::uint64_t offset, std::uint32_t word) const {
  const auto constant = [&](std::uint64_t place) {
    return bits(offset, 54, 5) == 0
               ? WordSource{WordSource::Kind::kParameter, static_cast<std::uint32_t>(place + (4 * word)), {}}
               : kUnknown;
  };
  const bool has_no_base = bits(offset, 24, 8) == kZeroRegister;
  const bool is_plain_sum = has_no_base && bits(offset, 74, 2) == 0;  // Of IMAD: 0 times something, plus the source.
  switch (opcode(offset)) {
    case 0x202: return general(offset, 32, word);
    case 0xc02:
    case 0xc82: return uniform(offset, 32, word);
    case 0x802:
    case 0x882: return word == 0 ? number(bits(offset, 32, 32)) : kUnknown;
    case 0xa02:
    case 0xab9: return constant(bits(offset, 38, 16));
    case 0xb82: return has_no_base ? std::optional(constant(bits(offset, 38, 16))) : std::nullopt;
    case 0x7ac: return has_no_base ? std::optional(constant(bits(offset, 37, 17))) : std::nullopt;
    case 0x224: return is_plain_sum ? std::optional(general(offset, 64)) : std::nullopt;
    case 0x424: return is_plain_sum ? std::optional(number(bits(offset, 32, 32))) : std::nullopt;
    case 0x624:
      return is_plain_sum && bits(offset, 63, 1) == 0 ? std::optional(constant(bits(offset, 38, 16))) : std::nullopt;
    case 0xe24: return is_plain_sum && bits(offset, 63, 1) == 0 ? std::optional(uniform(offset, 32)) : std::nullopt;
    default: return std::nullopt;
  }
}

// The value that the word has just before that instruction in every turn of the loop; null if it may change.
std::optional<WordSource> WaitCode::steady_value(const WaitLoop& loop, std::uint64_t before, WordSource word) const {
  for (std::uint64_t at = before; word.kind == WordSource::Kind::kRegister && loop.written.contains(word.source);) {
    if (at == loop.first) return std::nullopt;
    at -= kInstructionSize;
    if (!is_written(at, at + kInstructionSize, word)) continue;
    const auto skips = [&](const auto& branch) { return branch.second > at && branch.second <= before; };
    const std::optional<WordSource> source = copied_word(at, word.source.number - bits(at, 16, 8));
    if (!source || is_guarded(at) || std::ranges::any_of(branches_, skips)) return std::nullopt;
    word = *source;
  }
  return word;
}

BarrierInstruction WaitCode::barrier_at(std::uint64_t offset, std::uint64_t rest) const {
  const std::uint64_t form = bits(offset, 9, 3);
  const bool has_fixed_id = form >= 4;
  const bool has_fixed_count = form == 5 || form == 2;
  WordSource operand = general(offset, 32);
  if (is_written(offset + kInstructionSize, rest, operand)) operand = kUnknown;
  return {offset, false, has_fixed_id ? number(bits(offset, 54, 4)) : operand,
          has_fixed_count ? number(bits(offset, 42, 12)) : operand, has_fixed_id || has_fixed_count ? 0U : 16U};
}

std::optional<BarrierInstruction> WaitCode::barrier_behind(std::uint64_t offset) const {
  if (opcode(offset) == kClusterWait) return BarrierInstruction{offset, true, {}, {}, 0};
  const MachineCode machine(code_, architecture_);
  for (std::uint64_t at = offset; at >= kInstructionSize && offset - at < kFarthestBarrier;) {
    const bool is_next_to_it = at == offset;
    at -= kInstructionSize;
    if (opcode(at) == kClusterWait) return BarrierInstruction{at, true, {}, {}, 0};
    const bool may_run_on = bits(at, 80, 1) != 0 && operation(offset) >= 0x100;
    if (machine.waits_at_block_barrier(at) && (is_next_to_it || may_run_on)) return barrier_at(at, offset);
    const auto joins = [&](const auto& branch) { return branch.second >= at && branch.second <= offset; };
    if (!only_computes(operation(at)) || std::ranges::any_of(branches_, joins)) break;
  }
  return std::nullopt;
}

bool WaitCode::is_warp_sync(std::uint64_t offset) const { return is_one_of(operation(offset), {kWarpSync, kBsync}); }

// False unless the instruction reads memory in a way that sees what others write.
bool WaitCode::decode_load(std::uint64_t offset, WaitLoop& loop) const {
  const std::uint32_t own = operation(offset);
  const bool has_uniform = bits(offset, 91, 1) != 0;
  loop.load = offset;
  loop.displacement = InstructionWord(code_, offset).signed_bits(40, 24);
  if (opcode(offset) == kPhaseCheck) {
    loop.kind = WaitLoop::Kind::kMbarrier;
    loop.space = Space::kShared;
    loop.size = 8;
    loop.terms = {{general(offset, 24), {}, 1}, {uniform(offset, 64), {}, 1}};
    return true;
  }
  const bool is_strong = architecture_ >= 80 ? bits(offset, 77, 4) >= 5 : bits(offset, 79, 2) >= 2;
  const bool is_load = own == kLds || (is_one_of(own, {kLd, kLdg}) && is_strong);
  if ((!is_load && !is_atomic(own)) || bits(offset, 16, 8) == kZeroRegister) return false;
  loop.kind = WaitLoop::Kind::kPoll;
  loop.size = is_load && bits(offset, 73, 3) < 4 ? 1U << bits(offset, 74, 1) : 4 * result_width(offset);
  const unsigned uniform_field = is_load ? 32 : 64;
  if (is_one_of(own, {kLds, kAtoms, kAtomsCas})) {
    loop.space = Space::kShared;
    loop.terms = {{general(offset, 24), {}, bits(offset, 78, 2) != 0 ? 2U << bits(offset, 78, 2) : 1}};
    if (has_uniform) loop.terms.push_back({uniform(offset, uniform_field), {}, 1});
    return true;
  }
  loop.space = is_one_of(own, {kLdg, kAtomg, kAtomgCas}) ? Space::kGlobal : Space::kGeneric;
  if (own == kLd && !has_uniform) loop.displacement = InstructionWord(code_, offset).signed_bits(32, 32);
  if (!is_load && architecture_ >= 100 && has_uniform)
    loop.displacement = InstructionWord(code_, offset).signed_bits(40, 23);
  // From sm_80 on, the uniform register usually holds a descriptor, which is no part of the address.
  const bool is_descriptor = architecture_ >= 80 && bits(offset, is_load || architecture_ >= 100 ? 76 : 71, 1) != 0;
  const bool adds_uniform = has_uniform && !is_descriptor;
  const bool is_pair = !adds_uniform || bits(offset, 90, 1) != 0;
  loop.terms = {{general(offset, 24), is_pair ? general(offset, 24, 1) : number(0), 1}};
  if (adds_uniform)
    loop.terms.push_back({is_load ? uniform(offset, 32) : kUnknown, uniform(offset, uniform_field, 1), 1});
  return true;
}

// False if the address may move, as it does in a loop that works through an array.
bool WaitCode::settle_address(WaitLoop& loop, std::uint64_t rest, bool sleeps) const {
  const bool waits_anyway = sleeps || loop.kind == WaitLoop::Kind::kMbarrier;
  for (WaitLoop::Term& term : loop.terms) {
    for (WordSource* word : {&term.low, &term.high}) {
      const std::optional<WordSource> steady = steady_value(loop, loop.load, *word);
      if (!steady && !waits_anyway) return false;
      const bool is_intact =
          rest >= loop.load && rest <= loop.load + kInstructionSize && !is_written(loop.load, rest, *word);
      *word = steady.value_or(is_intact ? *word : kUnknown);
    }
  }
  return true;
}

std::optional<WaitLoop> WaitCode::wait_loop_around(std::uint64_t offset) const {
  WaitLoop shape;
  shape.last = kLongestLoop;
  for (const auto& [from, to] : branches_) {
    if (to > offset || from < offset || to % kInstructionSize != 0 || from - to >= shape.last - shape.first) continue;
    shape.load = shape.first = to;
    shape.last = from;
  }
  if (shape.last - shape.first == kLongestLoop) return std::nullopt;
  bool sleeps = false;
  bool reads_clock = false;
  for (std::uint64_t at = shape.first; at <= shape.last; at += kInstructionSize) {
    for (const Register result : results(at)) shape.written.insert(result);
    sleeps |= operation(at) == kNanosleep;
    reads_clock |= is_one_of(operation(at), {kReadClock, kReadUniformClock});
  }

  // What only some turns do, such as giving up, does not count.
  std::optional<WaitLoop> wait;
  std::uint64_t skipped_until = 0;
  bool has_optional_work = false;
  bool is_wait_optional = false;
  for (std::uint64_t at = shape.first; at < shape.last; at += kInstructionSize) {
    const bool is_optional = is_guarded(at) || at < skipped_until;
    if (WaitLoop reading = shape; decode_load(at, reading)) {
      const bool is_steady = settle_address(reading, offset, sleeps);
      if (!is_steady && !is_optional) return std::nullopt;
      has_optional_work |= !is_steady;
      if (!is_steady || (wait && (is_optional || !is_wait_optional))) continue;
      wait = std::move(reading);
      is_wait_optional = is_optional;
    } else if (operation(at) == kBra) {
      const std::uint64_t target = MachineCode(code_, architecture_).branch_target(at).value_or(0);
      if (!is_optional && (target > shape.last || target < shape.first)) return std::nullopt;
      // A branch back from code that was moved out of line looks like a loop, but encloses the real one.
      if (target <= at && target > shape.first) return std::nullopt;
      if (target <= shape.last) skipped_until = std::max(skipped_until, target);
    } else if (!is_harmless_in_wait(operation(at))) {
      if (!is_optional) return std::nullopt;
      has_optional_work = true;
    }
  }
  if (is_wait_optional && has_optional_work) return std::nullopt;
  const bool is_empty = !wait && shape.written.empty() && !reads_clock && !has_optional_work;
  return is_empty ? shape : wait;
}

}  // namespace warpsight
