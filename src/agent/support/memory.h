#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <cstdint>
#include <cstring>

// Two ways to read the program's memory, for code that walks stacks.
namespace warpsight::agent {

using Address = std::uint64_t;

inline Address address_of(const void* pointer) { return reinterpret_cast<Address>(pointer); }

template <typename T = void>
T* pointer_to(Address address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

// What the calling thread keeps alive, within bounds.
struct OwnMemory {
  Address low = 4096;
  Address high = Address{1} << 56;

  bool read(Address address, void* to, std::size_t size) const {
    if (address < low || address > high - size) return false;
    std::memcpy(to, pointer_to(address), size);
    return true;
  }
};

// What other threads may free at any moment. The kernel reads it, so a bad address is only an error.
class MovingMemory {
 public:
  MovingMemory() = default;
  MovingMemory(const MovingMemory&) = delete;
  MovingMemory& operator=(const MovingMemory&) = delete;
  ~MovingMemory() {
    if (file_ >= 0) close(file_);
  }

  bool read(Address address, void* to, std::size_t size) const {
    return pread(file_, to, size, static_cast<off_t>(address)) == static_cast<ssize_t>(size);
  }

 private:
  int file_ = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
};

// 0 if it cannot be read.
template <typename T = Address, typename Memory>
T load(const Memory& memory, Address address) {
  T value{};
  return memory.read(address, static_cast<void*>(&value), sizeof value) ? value : T{};
}

}  // namespace warpsight::agent
