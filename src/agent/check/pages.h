#pragma once

#include <optional>

#include "agent/check/instruments.h"

// GPU memory with unmapped addresses on both sides, made with the driver's calls for virtual memory.
namespace warpsight::agent {

constexpr std::uint64_t kPageSize = 2 << 20;
constexpr std::uint64_t kGuardSize = 16 * kPageSize;

constexpr std::uint64_t rounded_up(std::uint64_t number, std::uint64_t step) {
  return (number + step - 1) / step * step;
}

struct Pages {
  Address start = 0;
  std::uint64_t size = 0;
  std::uint64_t handle = 0;  // 0 once they are unmapped.
  int device = 0;
  bool is_read_only = false;

  Address end() const { return start + size; }
  // With the unmapped guards on both sides.
  Address reserved_start() const { return start - kGuardSize; }
  std::uint64_t reserved_size() const { return size + (2 * kGuardSize); }
};

// `peers` has a bit for each other GPU that may access them.
std::optional<Pages> map_new_pages(int device, std::uint64_t size, std::uint32_t peers);

// Maps memory that exists, whose handle they then own.
std::optional<Pages> map_pages(std::uint64_t handle, int device, std::uint64_t size, std::uint32_t peers);

// Lets those GPUs read them, and write them unless they are read-only.
bool open_to(const Pages& pages, std::uint32_t gpus);

// Gives the memory back. The addresses stay reserved, so that every access to them faults.
void unmap_pages(Pages& pages);
void free_addresses(const Pages& pages);

// Puts the host's memory behind the same addresses, with the same contents. Nothing may use them meanwhile.
bool move_to_host(Pages& pages, const Instruments& instruments);

}  // namespace warpsight::agent
