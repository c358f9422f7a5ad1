#include "core/cubin/decoder.h"

#include <algorithm>
#include <array>
#include <format>

#include "core/cubin/instruction_word.h"
#include "core/cubin/machine_code.h"
#include "core/model/coordinates.h"

namespace warpsight {
namespace {

constexpr int kOldestDecoded = 75, kNewestDecoded = 121;

// Where the size of an access, or the width of a result, is told.
enum class Width : std::uint8_t { kWord, kPair, kPairIfBit73, kMove, kSelect, kLoadOrStore, kAtomic, kFloatAtomic };

// Each letter of `operands` is one operand:
//   d        the result                      p, q  the predicates that are results
//   a, b, c  the first to third source       s     the source at bit 32, of an operation with no third
//   u        a uniform result, from lanes    k     a place in a constant bank
//   g        a global or generic address     w     an address in the shared or local window
//   t        a branch's target
struct Encoding {
  std::uint16_t operation;  // The low nine bits.
  std::string_view name;
  std::string_view operands;
  Width width = Width::kWord;
  int first = kOldestDecoded;
  int last = kNewestDecoded;
};

// clang-format off
constexpr auto kEncodings = std::to_array<Encoding>({
    {0x002, "MOV", "ds", Width::kMove}, {0x003, "P2R", "da"}, {0x004, "R2P", ""}, {0x005, "CS2R", "d"},
    {0x006, "VOTE", "dp"}, {0x007, "SEL", "das", Width::kSelect}, {0x008, "FSEL", "das"}, {0x009, "FMNMX", "das"},
    {0x00b, "FSETP", "pqas"}, {0x00c, "ISETP", "pqas"}, {0x00f, "VIMNMX3", "dabc", Width::kWord, 90},
    {0x010, "IADD3", "dpqabc"}, {0x011, "LEA", "dpabc"}, {0x012, "LOP3", "pdabc"}, {0x013, "IABS", "ds"},
    {0x016, "PRMT", "dabc"}, {0x017, "IMNMX", "das", Width::kWord, 75, 90},
    {0x017, "IMNMX", "pqdas", Width::kPairIfBit73, 120}, {0x019, "SHF", "dabc"}, {0x01a, "SGXT", "das"},
    {0x01b, "BMSK", "das"}, {0x01c, "PLOP3", "pq"}, {0x020, "FMUL", "das"}, {0x021, "FADD", "das"},
    {0x023, "FFMA", "dabc"}, {0x024, "IMAD", "dabc"}, {0x025, "IMAD.WIDE", "dpabc"}, {0x027, "IMAD.HI", "dpabc"},
    {0x028, "DMUL", "das"}, {0x029, "DADD", "dac"}, {0x02a, "DSETP", "pqas"}, {0x02b, "DFMA", "dabc"},
    {0x030, "HADD2", "das"}, {0x031, "HFMA2", "dabc"}, {0x032, "HMUL2", "das"}, {0x034, "HSETP2", "pqas"},
    {0x035, "HFMA2", "dabc", Width::kWord, 80, 90}, {0x035, "IADD", "dpas", Width::kPairIfBit73, 120},
    {0x036, "VIADD", "das", Width::kWord, 90}, {0x03e, "F2FP", "das", Width::kWord, 80},
    {0x045, "I2FP", "ds", Width::kWord, 86}, {0x046, "VIADDMNMX", "dabc", Width::kWord, 90},
    {0x048, "VIMNMX", "dpqas", Width::kWord, 90},

    {0x04a, "UVIMNMX", "das", Width::kWord, 120}, {0x051, "UFSEL", "das", Width::kWord, 120},
    {0x053, "UFSETP", "pqas", Width::kWord, 120}, {0x054, "UFADD", "das", Width::kWord, 120},
    {0x055, "UFFMA", "dabc", Width::kWord, 120}, {0x05a, "UI2F", "ds", Width::kWord, 120},
    {0x05e, "UI2FP", "ds", Width::kWord, 120}, {0x082, "UMOV", "ds", Width::kMove}, {0x086, "VOTEU", "u"},
    {0x0bd, "UFLO", "dps"}, {0x0bf, "UPOPC", "ds"},
    {0x087, "USEL", "das", Width::kSelect}, {0x08c, "UISETP", "pqas"}, {0x090, "UIADD3", "dpqabc"},
    {0x091, "ULEA", "dpabc"}, {0x092, "ULOP3", "pdabc"}, {0x096, "UPRMT", "dabc"},
    {0x097, "UIADD3", "dpqabc", Width::kPair, 120}, {0x099, "USHF", "dabc"}, {0x09b, "UBMSK", "das"},
    {0x09c, "UPLOP3", "pq"}, {0x0a4, "UIMAD", "dabc"}, {0x0a5, "UIMAD.WIDE", "dpabc"},
    {0x0a6, "UIMAD.HI", "dpabc", Width::kWord, 120}, {0x0b9, "ULDC", "ds", Width::kLoadOrStore, 75, 90},
    {0x0ca, "R2UR", "pua", Width::kWord, 90}, {0x1c2, "R2UR", "pua", Width::kWord, 75, 89}, {0x1c3, "S2UR", "u"},
    {0x1c4, "REDUX", "ua", Width::kWord, 80}, {0x0cc, "CREDUX", "ua", Width::kWord, 100},
    {0x1ac, "LDCU", "dk", Width::kLoadOrStore, 100},

    {0x100, "FLO", "dps"}, {0x101, "BREV", "ds"}, {0x102, "FCHK", "pas"}, {0x104, "F2F", "ds"}, {0x105, "F2I", "ds"},
    {0x106, "I2F", "ds"}, {0x107, "FRND", "ds"}, {0x108, "MUFU", "ds"}, {0x109, "POPC", "ds"},
    {0x110, "F2F", "ds", Width::kPair}, {0x111, "F2I", "ds", Width::kPair}, {0x112, "I2F", "ds", Width::kPair},
    {0x113, "FRND", "ds", Width::kPair}, {0x119, "S2R", "d"}, {0x11c, "B2R", "d"}, {0x189, "SHFL", "pda"},
    {0x1a1, "MATCH", "da"}, {0x1aa, "QSPC", "pd"},

    {0x118, "NOP", ""}, {0x11a, "DEPBAR", ""}, {0x11b, "ENDCOLLECTIVE", ""}, {0x11d, "BAR", ""}, {0x141, "BSYNC", ""},
    {0x142, "BREAK", ""}, {0x143, "CALL", ""}, {0x144, "CALL", ""}, {0x145, "BSSY", ""}, {0x146, "YIELD", ""},
    {0x147, "BRA", "t"}, {0x148, "WARPSYNC", "t"}, {0x14d, "EXIT", "t"}, {0x14e, "LEPC", "d"}, {0x150, "RET", "t"},
    {0x155, "BMOV", "d"}, {0x156, "BMOV", ""}, {0x15c, "BPT", ""}, {0x15d, "NANOSLEEP", ""}, {0x18f, "CCTL", ""},
    {0x192, "MEMBAR", ""}, {0x1ab, "ERRBAR", ""}, {0x1c6, "FENCE", ""},

    {0x180, "LD", "dg", Width::kLoadOrStore}, {0x181, "LDG", "dg", Width::kLoadOrStore},
    {0x182, "LDC", "dk", Width::kLoadOrStore}, {0x183, "LDL", "dw", Width::kLoadOrStore},
    {0x184, "LDS", "dw", Width::kLoadOrStore}, {0x185, "ST", "g", Width::kLoadOrStore},
    {0x186, "STG", "g", Width::kLoadOrStore}, {0x187, "STL", "w", Width::kLoadOrStore},
    {0x188, "STS", "w", Width::kLoadOrStore}, {0x18a, "ATOM", "pdg", Width::kAtomic},
    {0x18b, "ATOM", "pdg", Width::kAtomic}, {0x18c, "ATOMS", "dw", Width::kAtomic},
    {0x18d, "ATOMS", "dw", Width::kAtomic}, {0x18e, "RED", "g", Width::kAtomic, 75, 89},
    {0x18e, "REDG", "g", Width::kAtomic, 90}, {0x1a2, "ATOM", "pdg", Width::kFloatAtomic, 90},
    {0x1a3, "ATOMG", "pdg", Width::kFloatAtomic, 90}, {0x1a6, "REDG", "g", Width::kFloatAtomic, 90},
    {0x1a8, "ATOMG", "pdg", Width::kAtomic}, {0x1a9, "ATOMG", "pdg", Width::kAtomic},
});
// clang-format on

// Bits 9 to 11 say what the field at bit 32 holds. "Last" makes it the third source, and the one at bit 64 the second.
enum Form : std::uint8_t { kRegisters = 1, kNumberLast, kConstantLast, kNumber, kConstant, kUniform, kUniformLast };

class Decoder {
 public:
  Decoder(ByteView code, std::uint64_t offset, int architecture, const Encoding& encoding)
      : word_(code, offset),
        machine_(code, architecture),
        offset_(offset),
        architecture_(architecture),
        encoding_(encoding),
        form_(word_.bits(9, 3)),
        is_uniform_(encoding.name.starts_with('U') || encoding.name == "LDCU") {}

  std::optional<Instruction> decode() && {
    result_ = Instruction::parse(encoding_.name);
    result_.text.clear();
    if (word_.bits(12, 4) != kAlways)
      result_.guard = (word_.bit(15) ? "!" : "") + predicate(12, is_uniform_ || encoding_.name == "S2UR");
    if (encoding_.name == "IMAD" && word_.bit(74)) result_.modifiers.emplace_back("X");
    if (const std::string_view size = width(); !size.empty()) result_.modifiers.emplace_back(size);
    is_known_ &= !is_load() || !word_.bit(87);  // Such a load also sets a predicate, if it reads zero.
    // From sm_100 on, a compare-and-swap that spins gives a predicate in place of the old value.
    const bool spins = encoding_.name == "ATOMS" && form_ == kNumberLast;
    for (const char letter : spins ? "pw" : encoding_.operands) add_operand(letter);
    return is_known_ ? std::optional(std::move(result_)) : std::nullopt;
  }

 private:
  static constexpr std::uint64_t kAlways = 7, kZero = 255;

  std::string predicate(unsigned first, bool is_uniform) const {
    const std::uint64_t number = word_.bits(first, 3);
    return (is_uniform ? "UP" : "P") + (number == kAlways ? "T" : std::to_string(number));
  }

  std::string uniform_at(unsigned first) const {
    const unsigned count = architecture_ >= 100 ? 8 : 6;
    const std::uint64_t number = word_.bits(first, count);
    return number + 1 == 1U << count ? "URZ" : std::format("UR{}", number);
  }

  std::string register_at(unsigned first) const {
    if (is_uniform_) return uniform_at(first);
    return word_.bits(first, 8) == kZero ? "RZ" : std::format("R{}", word_.bits(first, 8));
  }

  std::string source_at_32() const {
    if (encoding_.width == Width::kSelect && form_ == kConstantLast) return register_at(32);
    switch (form_) {
      case kRegisters: return register_at(32);
      case kNumber:
      case kNumberLast:
        return std::format("{:#x}", word_.bits(encoding_.width == Width::kMove && form_ != kNumber ? 24 : 32, 32));
      case kConstant:
      case kConstantLast: return std::format("c[{:#x}][{:#x}]", word_.bits(54, 5), word_.bits(38, 16));
      default: return uniform_at(32);
    }
  }

  std::string source(bool is_third) const {
    const bool is_swapped = form_ == kNumberLast || form_ == kConstantLast || form_ == kUniformLast;
    // A multiplication by zero is the usual way to copy a value, and must not pass for one if it negates it.
    const bool is_negated =
        is_third && encoding_.name == "IMAD" && form_ != kNumberLast && word_.bit(is_swapped ? 63 : 75);
    return (is_negated ? "-" : "") + (is_third == is_swapped ? source_at_32() : register_at(64));
  }

  std::string constant() {
    is_known_ &= architecture_ < 100 || is_uniform_ || !word_.bit(91);
    const std::uint64_t place = is_uniform_ ? word_.bits(37, 17) : word_.bits(38, 16);
    const std::string base = register_at(24);
    return std::format("c[{:#x}][{}{:#x}]", word_.bits(54, 5), base.ends_with('Z') ? "" : base + "+", place);
  }

  std::string_view width() {
    const auto pair_if = [](bool is_pair) { return is_pair ? "64" : ""; };
    constexpr std::array<std::string_view, 8> kSizes{"U8", "S8", "U16", "S16", "", "64", "128", "128"};
    const std::uint64_t type = word_.bits(73, 3);
    switch (encoding_.width) {
      case Width::kWord: return "";
      case Width::kPair: return "64";
      case Width::kPairIfBit73: return pair_if(word_.bit(encoding_.name == "IADD" ? 73 : 74));
      case Width::kMove: return pair_if(architecture_ >= 120 && (form_ == kNumberLast || word_.bit(80)));
      case Width::kSelect: return pair_if(architecture_ >= 120 && word_.bit(10));
      case Width::kLoadOrStore: return kSizes.at(type);
      case Width::kAtomic:
        // U32, S32, U64 and F32, then F16x2, S64 and F64 before sm_90.
        is_known_ &= type < 3 || (architecture_ < 90 && type != 4 && type != 7 && encoding_.name != "ATOMS");
        return pair_if(type == 2 || type >= 5);
      case Width::kFloatAtomic:
        // F32 and F64. The others are vectors.
        is_known_ &= word_.bits(73, 4) == 9 || word_.bits(73, 4) == 15;
        return pair_if(word_.bits(73, 4) == 15);
    }
    return "";
  }

  bool is_load() const { return encoding_.name.starts_with("LD"); }

  std::string address(const std::string& base, bool adds_uniform, std::int64_t offset) const {
    return std::format("[{}{}+{:#x}]", base, adds_uniform ? "+" + uniform_at(is_load() ? 32 : 64) : "", offset);
  }

  std::string address_in_window() {
    const bool is_local = encoding_.name.ends_with('L');
    is_known_ &= !is_local || !word_.bit(76);
    if (word_.bits(24, 8) == kZero && !word_.bit(91)) return std::format("[{:#x}]", word_.bits(40, 24));
    const bool is_scaled = !is_local && word_.bits(78, 2) != 0;
    const std::string scale = is_scaled ? std::format(".X{}", 2 << word_.bits(78, 2)) : "";
    return address(register_at(24) + scale, word_.bit(91), word_.signed_bits(40, 24));
  }

  // From sm_80 on, the uniform register usually holds a descriptor, which is no part of the address.
  unsigned descriptor_bit() const {
    if (encoding_.width == Width::kLoadOrStore) return 76;
    if (architecture_ < 100) return 71;
    if (encoding_.name == "REDG") return 81;
    return encoding_.width == Width::kFloatAtomic ? 90 : 76;
  }

  std::string global_address() {
    const bool is_atomic = encoding_.name.starts_with("ATOM");
    // Without bit 72 an address has 32 bits. A load can also have a predicate of its own, in and out.
    is_known_ &= word_.bit(72);
    if (is_load()) is_known_ &= word_.bits(64, 4) == 0 && (encoding_.name == "LD" || word_.bits(81, 3) == kAlways);
    result_.modifiers.emplace_back("E");
    if (!word_.bit(91)) {
      const bool is_long = encoding_.name == "LD" || encoding_.name == "ST";
      return address(register_at(24), false, is_long ? word_.signed_bits(32, 32) : word_.signed_bits(40, 24));
    }
    const bool has_short_offset = is_atomic && architecture_ >= 100;
    const bool is_pair = word_.bit(!is_atomic ? 90 : has_short_offset ? 63 : 70);
    const bool is_descriptor = architecture_ >= 80 && word_.bit(descriptor_bit());
    return address(register_at(24) + (is_pair ? ".64" : ".U32"), !is_descriptor,
                   word_.signed_bits(40, has_short_offset ? 23 : 24));
  }

  void add_target() {
    if (encoding_.name == "WARPSYNC") {
      if (architecture_ < 90 || !word_.bit(86)) return;
      result_.modifiers.emplace_back("COLLECTIVE");
    } else if (encoding_.name == "BRA" ? machine_.flow_at(offset_) != MachineCode::Flow::kJump
                                       : machine_.is_guarded(offset_)) {
      result_.operands.emplace_back("PT");  // It stands for whatever decides whether control goes there.
    }
    result_.operands.push_back(std::format("{:#x}", machine_.relative_target(offset_)));
  }

  void add_operand(char letter) {
    std::vector<std::string>& operands = result_.operands;
    switch (letter) {
      case 'd': return operands.push_back(register_at(16));
      case 'u': return operands.push_back(uniform_at(16));
      case 'p': return operands.push_back(predicate(81, is_uniform_));
      case 'q': return operands.push_back(predicate(84, is_uniform_));
      case 'a': return operands.push_back(register_at(24));
      case 'b': return operands.push_back(source(false));
      case 'c': return operands.push_back(source(true));
      case 's': return operands.push_back(source_at_32());
      case 'k': return operands.push_back(constant());
      case 'g': return operands.push_back(global_address());
      case 'w': return operands.push_back(address_in_window());
      default: return add_target();
    }
  }

  InstructionWord word_;
  MachineCode machine_;
  std::uint64_t offset_;
  int architecture_;
  const Encoding& encoding_;
  std::uint64_t form_;
  bool is_uniform_;
  bool is_known_ = true;
  Instruction result_;
};

}  // namespace

std::optional<std::vector<Instruction>> decode(ByteView code, int architecture) {
  std::vector<Instruction> listing;
  for (std::uint64_t offset = 0; offset + kInstructionSize <= code.size(); offset += kInstructionSize) {
    const std::uint64_t operation = InstructionWord(code, offset).bits(0, 9);
    const auto* encoding = std::ranges::find_if(kEncodings, [&](const Encoding& one) {
      return one.operation == operation && one.first <= architecture && architecture <= one.last;
    });
    if (encoding == kEncodings.end()) return std::nullopt;
    std::optional<Instruction> instruction = Decoder(code, offset, architecture, *encoding).decode();
    if (!instruction) return std::nullopt;
    listing.push_back(std::move(*instruction));
  }
  return listing;
}

std::vector<Instruction> instructions_in(ByteView code, int architecture) {
  std::optional<std::vector<Instruction>> listing = decode(code, architecture);
  return listing ? std::move(*listing) : Disassembler().disassemble(code, architecture);
}

}  // namespace warpsight
