#include "core/debugger/variable_place.h"

#include <dwarf.h>

#include <algorithm>

namespace warpsight {
namespace {

using expr::Piece;

// The number is the name's ASCII, with the first character highest.
std::string ptx_register_named(std::uint64_t number) {
  std::string name;
  for (; number != 0; number >>= 8) name.insert(name.begin(), static_cast<char>(number & 0xff));
  return name;
}

class Locator {
 public:
  Locator(const Variable& variable, const DebugInfo& info, const Function* function, FrameStorage& frame)
      : variable_(variable), info_(info), function_(function), frame_(frame), space_(variable.space) {}

  std::vector<Piece> run(ByteView expression) && {
    for (ByteReader reader(expression, "a variable's location"); !reader.at_end();) step(reader);
    if (pieces_.empty()) finish_piece(variable_.type->size);
    return std::move(pieces_);
  }

  std::vector<Piece> run(std::span<const std::string_view> registers) && {
    for (const std::string_view name : registers) {
      ptx_register_ = name;
      finish_piece(variable_.type->size / registers.size());
    }
    return std::move(pieces_);
  }

 private:
  std::uint64_t& top(const ByteReader& reader) {
    if (stack_.empty()) reader.damaged("an operation has no operand");
    return stack_.back();
  }

  void step(ByteReader& reader) {
    const auto operation = reader.read<std::uint8_t>();
    if (operation >= DW_OP_lit0 && operation <= DW_OP_lit31) return stack_.push_back(operation - DW_OP_lit0);
    switch (operation) {
      case DW_OP_nop: break;
      case DW_OP_addr: stack_.push_back(reader.read<std::uint64_t>()); break;
      case DW_OP_constu: stack_.push_back(reader.uleb()); break;
      case DW_OP_consts: stack_.push_back(reader.sleb()); break;
      case DW_OP_plus_uconst: top(reader) += reader.uleb(); break;
      case DW_OP_plus: {
        const std::uint64_t term = top(reader);
        stack_.pop_back();
        top(reader) += term;
        break;
      }
      case DW_OP_deref:
        top(reader) = load_word(expr::Value::at(builtin_type("unsigned long"), space_, top(reader)), frame_);
        space_ = Space::kGeneric;
        break;
      case DW_OP_regx: ptx_register_ = ptx_register_named(reader.uleb()); break;
      case DW_OP_fbreg:
        stack_.push_back(static_cast<std::uint32_t>(frame_.frame_base() + static_cast<std::uint64_t>(reader.sleb())));
        space_ = Space::kLocal;
        break;
      case DW_OP_bregx: {
        const std::string name = ptx_register_named(reader.uleb());
        const Type& type =
            builtin_type(name.starts_with("%rd") || name.starts_with("%SP") ? "unsigned long" : "unsigned int");
        stack_.push_back(load_word({&type, pieces_of(name, type.size)}, frame_) + reader.sleb());
        break;
      }
      case DW_OP_stack_value: is_value_ = true; break;
      case DW_OP_piece: finish_piece(reader.uleb()); break;
      default:
        throw expr::Unavailable::unreadable(std::format("warpsight does not know DWARF operation {:#x}", operation));
    }
  }

  void finish_piece(std::uint64_t size) {
    if (!ptx_register_.empty()) {
      std::ranges::move(pieces_of(ptx_register_, size), std::back_inserter(pieces_));
    } else if (stack_.empty() || (is_value_ && size > 8)) {
      pieces_.push_back(Piece::missing(size));
    } else {
      pieces_.push_back(is_value_ ? Piece::of(bytes_of(stack_.back()).first(size))
                                  : Piece::in_memory(space_at(space_, stack_.back()), stack_.back(), size));
    }
    ptx_register_.clear();
    stack_.clear();
    is_value_ = false;
  }

  std::optional<PhysicalPlace> find_word(std::string_view name, std::uint32_t word) const {
    if (function_ == nullptr) return std::nullopt;
    const std::optional<PhysicalPlace> place = info_.registers().find(*function_, frame_.instruction(), name, word);
    if (frame_.instruction() == frame_.pc() || !place) return place;
    // During a call, only what is also there afterwards has been kept.
    return place == info_.registers().find(*function_, frame_.pc(), name, word) ? place : std::nullopt;
  }

  std::vector<Piece> pieces_of(std::string_view name, std::uint64_t size) {
    constexpr std::uint64_t kWidestRegister = 16;
    if (size > kWidestRegister) return {Piece::missing(size)};
    std::vector<Piece> pieces;
    for (std::uint32_t word = 0; word * 4 < size; word++) {
      const std::optional<PhysicalPlace> place = find_word(name, word);
      Piece piece = Piece::missing(4);
      if (place && place->local_offset) {
        frame_.has_met_spill = true;
        piece = Piece::in_memory(Space::kLocal,
                                 (place->is_absolute ? 0 : frame_.word_in(place->holder)) + *place->local_offset, 4);
      } else if (place) {
        piece = frame_.place_of(place->holder);
      }
      const expr::Value whole{&builtin_type("unsigned int"), {piece}};
      std::ranges::move(
          whole.part(builtin_type("char").array(std::min<std::uint64_t>(4, size - (word * 4))), place ? place->byte : 0)
              .pieces,
          std::back_inserter(pieces));
    }
    return pieces;
  }

  const Variable& variable_;
  const DebugInfo& info_;
  const Function* function_;
  FrameStorage& frame_;
  Space space_;
  std::vector<std::uint64_t> stack_;
  std::string ptx_register_;
  bool is_value_ = false;
  std::vector<Piece> pieces_;
};

}  // namespace

expr::Value locate_in_registers(const Type& type, std::span<const std::string_view> names, const DebugInfo& info,
                                const Function& function, FrameStorage& frame) {
  Variable variable;
  variable.type = &type;
  return {&type, Locator(variable, info, &function, frame).run(names)};
}

expr::Value locate_variable(const Variable& variable, const DebugInfo& info, const Function* function,
                            FrameStorage& frame) {
  const dwarf::Value* constant = variable.location == nullptr ? variable.constant : nullptr;
  const expr::Value value =
      constant == nullptr
          ? expr::Value{variable.type,
                        Locator(variable, info, function, frame)
                            .run(info.location_at(variable, function != nullptr ? frame.instruction() : kNoAddress))}
      : constant->is_block ? expr::Value{variable.type, {Piece::of(bytes_in(constant->text))}}
                           : expr::Value::of(*variable.type, constant->number);
  // The pieces may add up to another size than the type has. One in memory would run on into other data.
  const bool is_partial = value.pieces.size() == 1 && value.pieces.front().size < variable.type->size;
  return is_partial
             ? expr::Value{variable.type,
                           {value.pieces.front(), Piece::missing(variable.type->size - value.pieces.front().size)}}
             : value.part(*variable.type, 0);
}

}  // namespace warpsight
