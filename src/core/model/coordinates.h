#pragma once

#include <bit>
#include <compare>
#include <cstdint>

namespace warpsight {

enum class DeviceId : std::uint32_t {};
enum class ContextId : std::uint64_t {};
enum class GridId : std::uint64_t {};
enum class ModuleId : std::uint64_t {};
enum class CodeAddress : std::uint64_t {};

template <typename Id>
constexpr auto raw(Id id) {
  return static_cast<std::underlying_type_t<Id>>(id);
}

constexpr CodeAddress operator+(CodeAddress address, std::uint64_t bytes) { return CodeAddress{raw(address) + bytes}; }
constexpr CodeAddress operator-(CodeAddress address, std::uint64_t bytes) { return CodeAddress{raw(address) - bytes}; }
constexpr std::uint64_t operator-(CodeAddress high, CodeAddress low) { return raw(high) - raw(low); }

constexpr CodeAddress kNoAddress{};
constexpr std::uint64_t kInstructionSize = 16;
constexpr std::uint32_t kLanesPerWarp = 32;

struct Dim3 {
  std::uint32_t x = 0;
  std::uint32_t y = 0;
  std::uint32_t z = 0;

  auto operator<=>(const Dim3&) const = default;
};

// The thread `steps` after `first`, counting x fastest as warps do.
constexpr Dim3 thread_after(Dim3 first, std::uint32_t steps, Dim3 block_dim) {
  if (block_dim.x == 0 || block_dim.y == 0) return first;
  const std::uint32_t x = first.x + steps;
  const std::uint32_t y = first.y + (x / block_dim.x);
  return {x % block_dim.x, y % block_dim.y, first.z + (y / block_dim.y)};
}

// A hardware warp slot.
struct WarpRef {
  DeviceId device{};
  std::uint32_t sm = 0;
  std::uint32_t slot = 0;

  auto operator<=>(const WarpRef&) const = default;
};

struct LaneRef {
  WarpRef warp;
  std::uint32_t lane = 0;
};

using LaneMask = std::uint32_t;

constexpr LaneMask lane_bit(std::uint32_t lane) { return LaneMask{1} << lane; }
constexpr std::uint32_t first_lane(LaneMask lanes) { return std::countr_zero(lanes); }

// The positions of the set bits of a mask, for use in a range-for.
class SetBits {
 public:
  explicit constexpr SetBits(std::uint64_t mask) : mask_(mask) {}
  constexpr SetBits begin() const { return *this; }
  static constexpr SetBits end() { return SetBits(0); }
  constexpr std::uint32_t operator*() const { return std::countr_zero(mask_); }
  constexpr void operator++() { mask_ &= mask_ - 1; }
  bool operator==(const SetBits&) const = default;

 private:
  std::uint64_t mask_;
};

}  // namespace warpsight
