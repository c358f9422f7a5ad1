#include "agent/check/pages.h"

#include <utility>

namespace warpsight::agent {
namespace {

constexpr std::uint64_t kNoFlags = 0;

// CUmemLocation, CUmemAllocationProp and CUmemAccessDesc.
struct Location {
  enum class Type : int { kInvalid = 0, kDevice = 1, kHostNode = 3 } type;
  int id;
};
struct Properties {
  int pinned = 1;
  int as_file_descriptor = 0;
  Location location{};
  void* windows_only = nullptr;
  std::uint8_t compression = 0;
  std::uint8_t for_network_cards = 0;
  std::array<std::uint8_t, 6> unused{};
};
struct Access {
  Location location;
  enum class Flags : int { kRead = 1, kReadAndWrite = 3 } flags;
};

int has_attribute(int device, int attribute) {
  int value = 0;
  return call_driver("cuDeviceGetAttribute", &value, attribute, device) == kSuccess && value != 0 ? 1 : 0;
}

// 0 if it fails.
std::uint64_t create(const Properties& properties, std::uint64_t size) {
  std::uint64_t handle = 0;
  return call_driver("cuMemCreate", &handle, size, &properties, kNoFlags) == kSuccess ? handle : 0;
}

bool allow(const Pages& pages, int device) {
  const Access access{{Location::Type::kDevice, device},
                      pages.is_read_only ? Access::Flags::kRead : Access::Flags::kReadAndWrite};
  return call_driver("cuMemSetAccess", pages.start, pages.size, &access, std::size_t{1}) == kSuccess;
}

bool map(const Pages& pages, std::uint64_t handle) {
  if (call_driver("cuMemMap", pages.start, pages.size, std::size_t{0}, handle, kNoFlags) != kSuccess) return false;
  if (allow(pages, pages.device)) return true;
  call_driver("cuMemUnmap", pages.start, pages.size);
  return false;
}

}  // namespace

std::optional<Pages> map_new_pages(int device, std::uint64_t size, std::uint32_t peers) {
  // What cudaMalloc gives can be shared with other processes and with network cards, so ours must be too.
  constexpr int kHasFileDescriptors = 103;
  constexpr int kHasRemoteAccess = 110;
  const std::uint64_t handle =
      create({.as_file_descriptor = has_attribute(device, kHasFileDescriptors),
              .location = {Location::Type::kDevice, device},
              .for_network_cards = static_cast<std::uint8_t>(has_attribute(device, kHasRemoteAccess))},
             size);
  return handle != 0 ? map_pages(handle, device, size, peers) : std::nullopt;
}

std::optional<Pages> map_pages(std::uint64_t handle, int device, std::uint64_t size, std::uint32_t peers) {
  Address reserved = 0;
  if (call_driver("cuMemAddressReserve", &reserved, size + (2 * kGuardSize), kPageSize, Address{0}, kNoFlags) !=
      kSuccess) {
    call_driver("cuMemRelease", handle);
    return std::nullopt;
  }
  Pages pages{reserved + kGuardSize, size, handle, device};
  if (!map(pages, handle)) {
    call_driver("cuMemRelease", handle);
  } else if (open_to(pages, peers)) {
    return pages;
  } else {
    unmap_pages(pages);
  }
  free_addresses(pages);
  return std::nullopt;
}

bool open_to(const Pages& pages, std::uint32_t gpus) {
  bool has_worked = true;
  for (int device = 0; gpus != 0; device++, gpus >>= 1) has_worked &= (gpus & 1) == 0 || allow(pages, device);
  return has_worked;
}

void unmap_pages(Pages& pages) {
  if (pages.handle == 0) return;
  call_driver("cuMemUnmap", pages.start, pages.size);
  call_driver("cuMemRelease", std::exchange(pages.handle, 0));
}

void free_addresses(const Pages& pages) {
  call_driver("cuMemAddressFree", pages.reserved_start(), pages.reserved_size());
}

bool move_to_host(Pages& pages, const Instruments& instruments) {
  const std::uint64_t handle = create({.location = {Location::Type::kHostNode, 0}}, pages.size);
  std::optional<Pages> copy = handle != 0 ? map_pages(handle, pages.device, pages.size, 0) : std::nullopt;
  if (!copy) return false;
  bool has_moved =
      call_driver("cuMemcpyDtoDAsync_v2", copy->start, pages.start, pages.size, instruments.stream) == kSuccess &&
      await_own_stream(instruments) == kSuccess && call_driver("cuMemUnmap", pages.start, pages.size) == kSuccess;
  if (has_moved) {
    has_moved = map(pages, handle);
    if (has_moved) std::swap(pages.handle, copy->handle);
    if (!has_moved) map(pages, pages.handle);
  }
  unmap_pages(*copy);
  free_addresses(*copy);
  return has_moved;
}

}  // namespace warpsight::agent
