#include "agent/check/copies.h"

#include <string_view>

namespace warpsight::agent {
namespace {

// One side of a CUDA_MEMCPY2D.
struct Side {
  std::uint64_t column;  // In bytes.
  std::uint64_t row;
  enum class Type : int { kInvalid = 0, kDevice = 2, kUnified = 4 } type;
  Address host;
  Address device;
  Address array;
  std::uint64_t pitch;
};

struct Rectangles {
  Side source;
  Side destination;
  std::uint64_t width;
  std::uint64_t height;
};

Touched rows_from(Address start, std::uint64_t pitch, std::uint64_t width, std::uint64_t height) {
  return {start, width == 0 || height == 0 ? 0 : (pitch * (height - 1)) + width};
}

Copy copy_of_rectangles(const Rectangles& copy) {
  const auto touched = [&copy](const Side& side) {
    if (side.type != Side::Type::kDevice && side.type != Side::Type::kUnified) return Touched();
    return rows_from(side.device + (side.row * side.pitch) + side.column, side.pitch, copy.width, copy.height);
  };
  return {touched(copy.destination), touched(copy.source), true};
}

}  // namespace

std::optional<Copy> copy_in(const char* name, const DriverCall& call) {
  std::string_view kind = name;
  const bool is_memset = kind.starts_with("cuMemset");
  if (!is_memset && !kind.starts_with("cuMemcpy")) return std::nullopt;
  kind.remove_prefix(sizeof "cuMemcpy" - 1);
  if (kind.ends_with("Async")) kind.remove_suffix(sizeof "Async" - 1);
  if (is_memset) {
    const std::uint64_t element = kind.ends_with("32") ? 4 : kind.ends_with("16") ? 2 : 1;
    return Copy{kind.starts_with("D2D") ? rows_from(call[0], call[1], call[3] * element, call[4])
                                        : Touched{call[0], call[2] * element},
                {},
                true};
  }
  if (kind.starts_with("2D")) return copy_of_rectangles(load<Rectangles>(OwnMemory(), call[0]));
  if (kind == "Peer") return Copy{{call[0], call[4]}, {call[2], call[4]}, true};
  const bool is_linear = kind.empty() || kind == "HtoD" || kind == "DtoH" || kind == "DtoD";
  return is_linear ? Copy{{call[0], call[2]}, {call[1], call[2]}, true} : Copy{};
}

}  // namespace warpsight::agent
