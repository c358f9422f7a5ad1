#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "base/named_enum.h"
#include "core/model/coordinates.h"

namespace warpsight {

// A parameter's address is an offset in constant bank 0, and a constant's one in bank 3.
enum class Space : std::uint32_t { kGeneric, kGlobal, kShared, kLocal, kParameter, kConstant };

inline constexpr std::array<std::string_view, 6> kSpaceNames{"generic", "global",    "shared",
                                                             "local",   "parameter", "constant"};

constexpr auto names_of(Space) { return kSpaceNames; }

enum class AccessKind : std::uint8_t { kLoad, kStore, kAtomic };
constexpr auto names_of(AccessKind) { return enum_names("load", "store", "atomic"); }

constexpr std::uint32_t constant_bank_of(Space space) { return space == Space::kParameter ? 0 : 3; }

struct MemoryRange {
  std::uint64_t address = 0;
  std::uint32_t size = 0;
  Space space{};
};

// Shared and local memory each appear in the generic address space as a window. A base is 0 where it is unknown.
struct Context {
  ContextId id{};
  std::uint64_t shared_window = 0;
  std::uint64_t local_window = 0;
  DeviceId device{};

  // True if `resolve` knows which generic addresses lie in that space.
  bool can_resolve(Space space) const {
    return space == Space::kShared ? shared_window != 0 : space != Space::kLocal || local_window != 0;
  }
  // A generic range in the terms of its own space. Any other comes back as it is.
  MemoryRange resolve(MemoryRange range) const {
    constexpr std::uint64_t kWindowSize = 1 << 24;
    if (range.space != Space::kGeneric) return range;
    if (shared_window != 0 && range.address - shared_window < kWindowSize)
      return {range.address - shared_window, range.size, Space::kShared};
    if (local_window != 0 && range.address - local_window < kWindowSize)
      return {range.address - local_window, range.size, Space::kLocal};
    return {range.address, range.size, Space::kGlobal};
  }
};

// In a cluster, the top byte of a shared address names the block.
constexpr std::uint64_t kSharedOffsetMask = 0xffffff;

// One register's value in each lane.
using RegisterColumn = std::array<std::uint32_t, kLanesPerWarp>;

}  // namespace warpsight
