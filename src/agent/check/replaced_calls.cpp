#include "agent/check/replaced_calls.h"

#include "agent/check/checked_calls.h"
#include "agent/check/heap.h"
#include "agent/check/options.h"
#include "agent/check/sharing.h"
#include "agent/faults/error_codes.h"

namespace warpsight::agent {
namespace {

std::optional<Guarded> block_holding(Address address) {
  const std::optional<Guarded> block = guarded_at(address);
  const bool is_inside = block && block->memory.record.is_freed == 0 && address - block->address() < block->size();
  return is_inside ? block : std::nullopt;
}

DriverResult get_address_range(Address* base, std::size_t* size, Address address) {
  const std::optional<Guarded> block = block_holding(address);
  if (!block) return call_driver("cuMemGetAddressRange_v2", base, size, address);
  if (base != nullptr) *base = block->address();
  if (size != nullptr) *size = block->size();
  return kSuccess;
}

// The driver answers for our pages, which belong to no context.
void correct_attribute(int attribute, void* value, Address address) {
  constexpr int kContext = 1;
  constexpr int kRangeStart = 11;
  constexpr int kRangeSize = 12;
  if (attribute != kContext && attribute != kRangeStart && attribute != kRangeSize) return;
  if (const std::optional<Guarded> block = block_holding(address)) {
    *static_cast<std::uint64_t*>(value) = attribute == kContext      ? context_of_guarded(address)
                                          : attribute == kRangeStart ? block->address()
                                                                     : block->size();
  }
}

DriverResult get_attribute(void* value, int attribute, Address address) {
  const DriverResult result = call_driver("cuPointerGetAttribute", value, attribute, address);
  if (result == kSuccess) correct_attribute(attribute, value, address);
  return result;
}

DriverResult get_attributes(unsigned count, const int* attributes, void** values, Address address) {
  const DriverResult result = call_driver("cuPointerGetAttributes", count, attributes, values, address);
  for (unsigned at = 0; result == kSuccess && at < count; at++) correct_attribute(attributes[at], values[at], address);
  return result;
}

// The driver opens only its own blocks to the peer.
DriverResult enable_peer_access(Address peer_context, unsigned flags) {
  const DriverResult result = call_driver("cuCtxEnablePeerAccess", peer_context, flags);
  if (int device = 0; result == kSuccess && call_driver("cuCtxGetDevice", &device) == kSuccess)
    open_heap_to_peer(peer_context, device);
  return result;
}

DriverResult create_memory(std::uint64_t* handle, std::size_t size, const void* properties, std::uint64_t flags) {
  const auto create = [&] { return call_driver("cuMemCreate", handle, size, properties, flags); };
  const DriverResult result = create();
  return give_up_guards_for(result, size) ? create() : result;
}

}  // namespace

void* replacement_of(const char* name) {
  const auto as_pointer = [](auto* function) { return reinterpret_cast<void*>(function); };
  const std::array<std::pair<const char*, void*>, 8> replacements{{
      {"cuMemGetAddressRange", as_pointer(get_address_range)},
      {"cuPointerGetAttribute", as_pointer(get_attribute)},
      {"cuPointerGetAttributes", as_pointer(get_attributes)},
      {"cuCtxEnablePeerAccess", as_pointer(enable_peer_access)},
      {"cuMemCreate", as_pointer(create_memory)},
      {"cuIpcGetMemHandle", as_pointer(get_ipc_handle)},
      {"cuIpcOpenMemHandle", as_pointer(open_ipc_handle)},
      {"cuIpcCloseMemHandle", as_pointer(close_ipc_handle)},
  }};
  for (const auto& [base, function] : replacements) {
    if (has_base_name(name, base))
      return (wanted_checks() & protocol::kCheckMemory) != 0 ? with_checked_result(function) : nullptr;
  }
  return nullptr;
}

void replace_linked_calls() {
  wrap_imports(
      "libcuda.so", [](const char* name) { return is_driver_name(name) && replacement_of(name) != nullptr; },
      [](const char* name, void*) { return replacement_of(name); });
}

}  // namespace warpsight::agent
