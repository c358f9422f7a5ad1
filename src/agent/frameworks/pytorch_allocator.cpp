#include "agent/frameworks/pytorch_allocator.h"

#include <utility>

#include "agent/check/heap.h"
#include "agent/check/nan_scan.h"
#include "agent/check/options.h"
#include "agent/check/sharing.h"
#include "agent/check/turns.h"
#include "agent/frameworks/autograd.h"
#include "agent/frameworks/import_hook.h"
#include "agent/frameworks/pytorch.h"
#include "agent/intercept/symbol_table.h"
#include "agent/recorder/streams.h"
#include "agent/recorder/tensors.h"

namespace warpsight::agent {
namespace {

// c10::DataPtr, whose deleter is called with its context.
using DataPointer = ReturnedInMemory<4>;
constexpr std::size_t kData = 0;
constexpr std::size_t kDeleter = 1;
constexpr std::size_t kContext = 2;

// An offset, and a string that holds the driver's handle.
using SharedHandle = ReturnedInMemory<5>;

// The methods of the allocator, each with `this` first.
constinit DataPointer (*allocate)(Address, std::size_t) = nullptr;
constinit void (*record_stream)(Address, const DataPointer*, TorchStream) = nullptr;
constinit void (*begin_pool)(Address, std::int8_t, std::uint64_t, std::uint64_t, Address) = nullptr;
constinit void (*end_pool)(Address, std::int8_t, std::uint64_t, std::uint64_t) = nullptr;
constinit Address (*base_of)(Address, Address, std::size_t*) = nullptr;
constinit SharedHandle (*share)(Address, Address) = nullptr;

constinit std::atomic<void (*)(Address)> delete_twin = nullptr;

// A graph or a MemPool has a pool of its own, whose owner checks that it holds each tensor.
constinit std::atomic<int> open_pools = 0;

[[gnu::tls_model("initial-exec")]] constinit thread_local bool is_in_allocator = false;

// The child of a fork must leave CUDA alone.
void delete_guarded(Address address) {
  if (!is_checking()) return;
  const Address twin = twin_of(address);
  const protocol::RecordId stack = store_users_stack(address_of(__builtin_frame_address(0)));
  record_freed_tensor(address, stack);
  stop_watching(address);
  stop_sharing(address);
  {
    const SharedTurn turn;
    free_tensor(address, {"", stack});
  }
  delete_twin.load()(twin);
}

// 0 if it is passed over.
Address guard_tensor(Address twin, std::size_t size) {
  std::optional<protocol::TensorRecord> record = live_tensor_at(twin);
  if (!record || open_pools > 0) {
    count_passed(record ? Passed::kGraphOrPool : Passed::kOtherKind);
    return 0;
  }
  record->size = size;
  const SharedTurn turn;
  const InContext inside(context_of_new_tensor());
  const Address address = allocate_guarded({*record, protocol::MemoryKind::kMapped, 1, -1}, "", twin);
  if (address == 0) return 0;
  forget_tensor(twin);
  record_tensor(address, size, record->stream_handle, record->stack);
  return address;
}

// Other callers than a tensor's maker may keep the bare address, and hand that back to PyTorch.
DataPointer on_allocate(Address self, std::size_t size) {
  const bool is_for_tensor = std::exchange(making.is_awaited, false);
  is_in_allocator = true;
  DataPointer result = allocate(self, size);
  is_in_allocator = false;
  auto& words = result.words;
  if (words[kData] == 0 || words[kData] != words[kContext] || !is_checking()) return result;
  if (!is_for_tensor) count_passed(Passed::kOtherKind);
  if (const Address address = is_for_tensor ? guard_tensor(words[kData], size) : 0) {
    delete_twin = reinterpret_cast<void (*)(Address)>(pointer_to(words[kDeleter]));
    words[kDeleter] = address_of(reinterpret_cast<void*>(delete_guarded));
    words[kData] = words[kContext] = making.block = address;
  }
  return result;
}

// PyTorch passes over a pointer whose deleter is not its own.
void on_record_stream(Address self, const DataPointer* pointer, TorchStream stream) {
  if (is_checking()) note_used_on_other_stream(pointer->words[kData], stream_handle_of(stream));
  record_stream(self, pointer, stream);
}

void on_begin_pool(Address self, std::int8_t device, std::uint64_t first, std::uint64_t second, Address filter) {
  begin_pool(self, device, first, second, filter);
  open_pools++;
}

void on_end_pool(Address self, std::int8_t device, std::uint64_t first, std::uint64_t second) {
  end_pool(self, device, first, second);
  for (int count = open_pools; count > 0 && !open_pools.compare_exchange_weak(count, count - 1);) continue;
}

Address on_base_of(Address self, Address address, std::size_t* size) {
  const std::optional<Guarded> block = guarded_at(address);
  if (!block) return base_of(self, address, size);
  if (size != nullptr) *size = block->size();
  return block->address();
}

// PyTorch is asked for the twin's handle, and the driver's answer to it is the guarded block's.
SharedHandle on_share(Address self, Address address) {
  const Address twin = twin_of(address);
  block_to_share = twin != 0 ? address : 0;
  SharedHandle result = share(self, twin != 0 ? twin : address);
  if (twin != 0) result.words[0] = 0;
  if (std::exchange(block_to_share, 0) == 0) return result;
  say("with expandable segments, a guarded tensor cannot be shared with another process; turn them off for the check.");
  share(self, address);  // It throws, as it does not know the address. The other process would get the twin's contents.
  return result;
}

template <typename Function>
bool replace(const LoadedObject& library, std::span<void*> table, const SoughtSymbol& method, Function*& real,
             Function* hook) {
  const auto slot = std::ranges::find(table, pointer_to(method.address));
  if (method.address == 0 || slot == table.end()) return false;
  real = reinterpret_cast<Function*>(*slot);
  return library.overwrite(&*slot, reinterpret_cast<void*>(hook));
}

}  // namespace

// The place of a method in the class's table differs between releases. Its mangled name fixes its parameters.
void hook_pytorch_allocator(const LoadedObject& libc10_cuda) {
#define ALLOCATOR "N3c104cuda20CUDACachingAllocator6Native22NativeCachingAllocator"
  std::array<SoughtSymbol, 7> symbols{
      {{"_ZTV" ALLOCATOR "E"},
       {"_Z" ALLOCATOR "8allocateEm"},
       {"_Z" ALLOCATOR "12recordStreamERKNS_7DataPtrENS0_10CUDAStreamE"},
       {"_Z" ALLOCATOR "19beginAllocateToPoolEaSt4pairIyyESt8functionIFbP11CUstream_stEE"},
       {"_Z" ALLOCATOR "17endAllocateToPoolEaSt4pairIyyE"},
       {"_Z" ALLOCATOR "17getBaseAllocationEPvPm"},
       {"_Z" ALLOCATOR "14shareIpcHandleEPv"}}};
#undef ALLOCATOR
  find_symbols(libc10_cuda, symbols);
  const bool is_mapped = libc10_cuda.contains(pointer_to(symbols[0].address)) &&
                         libc10_cuda.contains(pointer_to(symbols[0].address + symbols[0].size - 1));
  const std::span table(pointer_to<void*>(symbols[0].address), is_mapped ? symbols[0].size / sizeof(void*) : 0);
  replace(libc10_cuda, table, symbols[6], share, on_share);  // From PyTorch 2.5 on.
  if (!replace(libc10_cuda, table, symbols[2], record_stream, on_record_stream) ||
      !replace(libc10_cuda, table, symbols[3], begin_pool, on_begin_pool) ||
      !replace(libc10_cuda, table, symbols[4], end_pool, on_end_pool) ||
      !replace(libc10_cuda, table, symbols[5], base_of, on_base_of) ||
      !replace(libc10_cuda, table, symbols[1], allocate, on_allocate))
    say("the tensors of process %d are not guarded, only the blocks of PyTorch's pool: this PyTorch's allocator is "
        "stripped of its symbols, or is not one that warpsight knows.",
        getpid());
}

bool is_pytorch_growing_its_pool() { return is_in_allocator; }

}  // namespace warpsight::agent
