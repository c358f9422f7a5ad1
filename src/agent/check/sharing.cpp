#include "agent/check/sharing.h"

#include <poll.h>

#include <bit>
#include <mutex>
#include <utility>

#include "agent/check/heap.h"
#include "agent/protocol/descriptor_reply.h"
#include "agent/protocol/socket_address.h"
#include "agent/support/queue.h"
#include "agent/support/spin_lock.h"

namespace warpsight::agent {
namespace {

constexpr DriverResult kInvalidValue = 1;
constexpr DriverResult kOutOfMemory = 2;
constexpr DriverResult kInvalidHandle = 400;
constexpr int kAsFileDescriptor = 1;
constexpr std::array<char, 16> kMark{"warpsight block"};

struct OwnHandle {
  std::array<char, 16> mark;
  std::int64_t pid;
  std::uint64_t number;  // No two blocks have the same, so that a cache of handles never mixes them up.
  std::uint64_t pages_size;
  std::uint64_t offset;
  std::array<std::uint64_t, 2> unused;
};

struct Exported {
  Address address;
  std::uint64_t number;
  int file;
};

// The driver counts how often a process has opened a handle.
struct Imported {
  OwnHandle handle;
  Pages pages;
  std::uint32_t uses;

  Address address() const { return pages.start + handle.offset; }
};

constinit SpinLock lock;  // The thread that serves the socket takes it, so no driver call is made under it.
constinit Queue<Exported, 4096> exported;
constinit std::uint64_t export_count = 0;

constinit Mutex importing;
constinit Queue<Imported, 4096> imported;

Exported* exported_at(Address address) {
  const auto found = std::ranges::find(exported.items(), address, &Exported::address);
  return found != exported.items().end() ? &*found : nullptr;
}

// 0 if it fails.
std::uint64_t number_for(const Guarded& block) {
  if (const std::scoped_lock guard(lock); const Exported* known = exported_at(block.address())) return known->number;
  int file = -1;
  if (call_driver("cuMemExportToShareableHandle", &file, block.pages.handle, kAsFileDescriptor, std::uint64_t{0}) !=
      kSuccess)
    return 0;
  fcntl(file, F_SETFD, FD_CLOEXEC);
  note_shared(block.address());
  const std::scoped_lock guard(lock);
  if (const Exported* known = exported_at(block.address()); known != nullptr || exported.is_full()) {
    close(file);
    return known != nullptr ? known->number : 0;
  }
  exported.add({block.address(), ++export_count, file});
  return export_count;
}

// -1 if it fails.
int ask_owner(const OwnHandle& handle) {
  constexpr int kTimeout = 10'000;
  const protocol::SocketAddress address = protocol::address_of("agent", static_cast<pid_t>(handle.pid));
  const protocol::AgentRequest request{.operation = protocol::Operation::kShareBlock, .context = handle.number};
  pollfd link{socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0), POLLIN, 0};
  const bool has_answer = connect(link.fd, address.get(), address.length) == 0 &&
                          protocol::peer_of(link.fd).pid == handle.pid &&
                          send(link.fd, &request, sizeof request, MSG_NOSIGNAL) > 0 &&
                          wait_for(kTimeout, [&link] { return poll(&link, 1, 10) > 0; });
  const int file = has_answer ? protocol::receive_descriptor(link.fd) : -1;
  close(link.fd);
  return file;
}

std::optional<Pages> import_pages(const OwnHandle& handle) {
  const int file = ask_owner(handle);
  if (file < 0) return std::nullopt;
  std::uint64_t memory = 0;
  int device = 0;
  const bool is_imported =
      call_driver("cuCtxGetDevice", &device) == kSuccess &&
      call_driver("cuMemImportFromShareableHandle", &memory, static_cast<Address>(file), kAsFileDescriptor) == kSuccess;
  close(file);
  return is_imported ? map_pages(memory, device, handle.pages_size, 0) : std::nullopt;
}

}  // namespace

DriverResult get_ipc_handle(IpcHandle* handle, Address address) {
  if (block_to_share != 0) address = std::exchange(block_to_share, 0);
  const std::optional<Guarded> block = guarded_at(address);
  if (!block) return call_driver("cuIpcGetMemHandle", handle, address);
  if (handle == nullptr || block->memory.record.is_freed != 0) return kInvalidValue;
  const std::uint64_t number = number_for(*block);
  if (number == 0) return kOutOfMemory;
  *handle = std::bit_cast<IpcHandle>(
      OwnHandle{kMark, getpid(), number, block->pages.size, block->address() - block->pages.start, {}});
  return kSuccess;
}

DriverResult open_ipc_handle(Address* address, IpcHandle handle, unsigned flags) {
  const auto own = std::bit_cast<OwnHandle>(handle);
  if (own.mark != kMark) return call_driver("cuIpcOpenMemHandle_v2", address, handle, flags);
  const std::scoped_lock guard(importing);
  for (Imported& known : imported.items()) {
    if (known.handle.pid != own.pid || known.handle.number != own.number) continue;
    known.uses++;
    *address = known.address();
    return kSuccess;
  }
  const std::optional<Pages> pages = !imported.is_full() ? import_pages(own) : std::nullopt;
  if (!pages) return kInvalidHandle;
  imported.add({own, *pages, 1});
  *address = imported.items().back().address();
  return kSuccess;
}

DriverResult close_ipc_handle(Address address) {
  const std::scoped_lock guard(importing);
  const auto known = std::ranges::find(imported.items(), address, &Imported::address);
  if (known == imported.items().end()) return call_driver("cuIpcCloseMemHandle", address);
  if (--known->uses > 0) return kSuccess;
  Pages pages = imported.take(*known).pages;
  const DriverResult result = call_driver("cuCtxSynchronize");
  unmap_pages(pages);
  free_addresses(pages);
  return is_lasting_error(result) ? result : kSuccess;
}

void send_shared_block(int connection, std::uint64_t number) {
  const std::scoped_lock guard(lock);
  const auto found = std::ranges::find(exported.items(), number, &Exported::number);
  protocol::send_descriptor(connection, found != exported.items().end() ? found->file : -1);
}

void stop_sharing(Address address) {
  const std::scoped_lock guard(lock);
  if (Exported* known = exported_at(address)) close(exported.take(*known).file);
}

void forget_sharing_after_fork() {
  while (!exported.items().empty()) close(exported.take(exported.items().back()).file);
}

}  // namespace warpsight::agent
