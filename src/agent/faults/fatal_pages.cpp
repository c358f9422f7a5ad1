#include "agent/faults/fatal_pages.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include "agent/arch/processor.h"

namespace warpsight::agent {
namespace {

// The interface is that of uvm_ioctl.h and uvm_types.h in NVIDIA's open kernel modules.
constexpr const char* kToolsDevice = "/dev/nvidia-uvm-tools";
constexpr unsigned long kMakeQueue = 56;
constexpr unsigned long kEnableEvents = 58;
constexpr std::uint8_t kFatalFault = 6;
constexpr std::uint32_t kQueueLength = 64;

struct MakeQueue {
  void* events;
  std::uint64_t length;
  void* control;
  std::array<std::uint8_t, 16> processor;
  std::uint32_t is_for_all_processors;
  std::uint32_t uvm_descriptor;
  std::uint32_t status;
  std::array<std::uint32_t, 5> room_for_other_versions;
};

struct EnableEvents {
  std::uint64_t types;
  std::uint32_t status;
};

struct Event {
  std::uint8_t type;
  std::array<std::uint8_t, 7> details;
  std::uint64_t address;
};

struct Queue {
  alignas(arch::kLargestPage)
      std::array<std::uint8_t, 16384> events;  // Their size differs between drivers, and is under 256.
  alignas(arch::kLargestPage) std::uint32_t read_ahead;
  std::uint32_t read_behind;
  std::uint32_t written_ahead;
  std::atomic<std::uint32_t> written;
};

constinit std::atomic<Queue*> queue = nullptr;
constinit int tools = -1;

bool subscribe(Queue& memory, int uvm) {
  MakeQueue request{
      memory.events.data(), kQueueLength, &memory.read_ahead, {}, 1, static_cast<std::uint32_t>(uvm), 0, {}};
  EnableEvents enable{std::uint64_t{1} << kFatalFault, 0};
  return ioctl(tools, kMakeQueue, &request) == 0 && request.status == 0 && ioctl(tools, kEnableEvents, &enable) == 0 &&
         enable.status == 0;
}

// libcuda opens the device more than once, and the kernel accepts only the descriptor that owns the address space.
bool subscribe_to_drivers_descriptor(Queue& memory) {
  DIR* folder = opendir("/proc/self/fd");
  if (folder == nullptr) return false;
  bool is_subscribed = false;
  for (const dirent* entry = nullptr; !is_subscribed && (entry = readdir(folder)) != nullptr;) {
    std::array<char, 32> target{};
    is_subscribed = readlinkat(dirfd(folder), entry->d_name, target.data(), target.size() - 1) > 0 &&
                    std::strcmp(target.data(), "/dev/nvidia-uvm") == 0 &&
                    subscribe(memory, static_cast<int>(std::strtol(entry->d_name, nullptr, 10)));
  }
  closedir(folder);
  return is_subscribed;
}

}  // namespace

bool may_watch_fatal_pages() {
  const int file = open(kToolsDevice, O_RDWR | O_CLOEXEC);
  if (file >= 0) return close(file) == 0;
  // The first CUDA program after a boot has the module loaded, which makes both devices.
  return access("/dev/nvidiactl", F_OK) == 0 && access("/dev/nvidia-uvm", F_OK) != 0;
}

bool watch_fatal_pages() {
  if (queue != nullptr) return true;
  tools = open(kToolsDevice, O_RDWR | O_CLOEXEC);
  if (tools < 0) return false;
  // Shared, because after a fork our first write to a private page would part it from the one that the kernel has.
  void* memory = mmap(nullptr, sizeof(Queue), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory != MAP_FAILED && subscribe_to_drivers_descriptor(*static_cast<Queue*>(memory))) {
    queue = static_cast<Queue*>(memory);
    return true;
  }
  forget_fatal_pages_after_fork();
  if (memory != MAP_FAILED) munmap(memory, sizeof(Queue));
  return false;
}

std::uint32_t fatal_page_count() {
  const Queue* memory = queue.load(std::memory_order_acquire);
  return memory != nullptr ? memory->written.load(std::memory_order_acquire) : 0;
}

void forget_fatal_pages() {
  Queue* memory = queue;
  if (memory == nullptr) return;
  memory->events.fill(0);
  memory->read_ahead = memory->read_behind = memory->written;
}

void describe_fatal_pages(protocol::Status& status) {
  if (queue == nullptr) return;
  // Each event is 24 bytes followed by zeros, so the next one starts at the next word that is not zero.
  constexpr std::size_t kUsedBytes = 24;
  const auto& bytes = queue.load()->events;
  for (std::size_t at = 0; at + kUsedBytes <= bytes.size() && status.fault_page_count < status.fault_pages.size();) {
    Event event{};
    std::memcpy(&event, &bytes[at], sizeof event);
    at += event.type == kFatalFault ? kUsedBytes : 8;
    const std::uint64_t page = event.address & ~std::uint64_t{4095};
    auto* end = status.fault_pages.begin() + status.fault_page_count;
    if (event.type == kFatalFault && std::find(status.fault_pages.begin(), end, page) == end) {
      status.fault_pages[status.fault_page_count++] = page;
    }
  }
}

void forget_fatal_pages_after_fork() {
  queue = nullptr;
  if (tools >= 0) close(tools);
  tools = -1;
}

}  // namespace warpsight::agent
