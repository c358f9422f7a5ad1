#include "agent/frameworks/pytorch.h"

#include <utility>

#include "agent/check/heap.h"
#include "agent/check/nan_scan.h"
#include "agent/check/options.h"
#include "agent/check/turns.h"
#include "agent/frameworks/autograd.h"
#include "agent/frameworks/import_hook.h"
#include "agent/frameworks/pytorch_allocator.h"
#include "agent/intercept/contexts.h"
#include "agent/recorder/recording.h"
#include "agent/recorder/streams.h"
#include "agent/recorder/tensors.h"

namespace warpsight::agent {
namespace {

using protocol::TensorLayout;

// These three are passed in registers as PyTorch's are: c10::IntArrayRef, c10::Device and
// std::optional<c10::MemoryFormat>.
using Numbers = std::span<const std::int64_t>;
struct Device {
  std::int8_t type;
  std::int8_t index;
};
struct Format {
  TensorLayout layout;
  bool is_given;
};
// An at::Tensor is one pointer.
using Tensor = Address;
using NewTensor = ReturnedInMemory<1>;

constinit ImportHook<void(Address, std::int64_t, std::size_t, std::size_t, Device)> report_memory(
    "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE");
constinit ImportHook<NewTensor(Numbers, Address, std::uint64_t, std::int8_t, Format)> make_empty(
    "_ZN2at6detail13empty_genericEN3c108ArrayRefIlEEPNS1_9AllocatorENS1_14DispatchKeySetENS1_"
    "10ScalarTypeESt8optionalINS1_12MemoryFormatEE");
constinit ImportHook<NewTensor(Numbers, Numbers, Address, std::uint64_t, std::int8_t)> make_strided(
    "_ZN2at6detail21empty_strided_genericEN3c108ArrayRefIlEES3_PNS1_9AllocatorENS1_14DispatchKeySetENS1_10ScalarTypeE");
constinit ImportHook<const Tensor*(const Tensor*, Numbers, Format)> resize(
    "_ZN2at6native12resize_cuda_ERKNS_6TensorEN3c108ArrayRefIlEESt8optionalINS4_12MemoryFormatEE");

constinit TorchStream (*current_stream)(std::int8_t) = nullptr;
constinit Address (*handle_of)(const TorchStream*) = nullptr;
constinit std::atomic<bool> has_met_pytorch = false;

protocol::TensorShape shape_of(std::int8_t type, TensorLayout layout, Numbers sizes, Numbers strides) {
  protocol::TensorShape shape{static_cast<std::uint8_t>(type + 1), layout, static_cast<std::uint8_t>(sizes.size()), {}};
  std::size_t used = 0;
  for (const Numbers list : {sizes, strides}) {
    for (std::uint64_t rest : list) {
      do {
        if (used == shape.numbers.size()) return {shape.type, TensorLayout::kTooLong, 0, {}};
        shape.numbers[used++] = (rest & 0x7f) | (rest > 0x7f ? 0x80 : 0);
      } while ((rest >>= 7) != 0);
    }
  }
  return shape;
}

TensorLayout layout_of(Format format) { return format.is_given ? format.layout : TensorLayout::kContiguous; }

// A free has a negative size.
[[gnu::flatten]] void on_report_memory(Address block, std::int64_t size, std::size_t used, std::size_t reserved,
                                       Device device) {
  constexpr std::int8_t kCuda = 1;
  report_memory(block, size, used, reserved, device);
  if (device.type != kCuda || block == 0 || !is_recording()) return;
  const protocol::RecordId stack = store_users_stack(address_of(__builtin_frame_address(0)));
  if (size < 0) {
    if (is_checking(protocol::kCheckNans)) stop_watching(block);
    return record_freed_tensor(block, stack);
  }
  record_tensor(block, size, stream_handle_of(current_stream(device.index)), stack);
  note_forward_stack(stack);
  making.block = block;
  making.device = device.index;
}

[[gnu::noinline]] void check_new_tensor(Address block, const protocol::TensorShape& shape) {
  note_guarded_shape(block, shape);
  if (!is_checking(protocol::kCheckNans)) return;
  const SharedTurn turn;
  const InContext inside(context_of_new_tensor());
  watch_new_tensor(block);
}

void describe_new(const Tensor* tensor, std::int8_t type, TensorLayout layout, Numbers sizes, Numbers strides) {
  if (making.block != 0) {
    const protocol::TensorShape shape = shape_of(type, layout, sizes, strides);
    record_tensor_shape(making.block, shape);
    if (is_checking()) check_new_tensor(making.block, shape);
  }
  making = {false, 0, making.block == 0 ? *tensor : 0, type};
}

NewTensor on_make_empty(Numbers sizes, Address allocator, std::uint64_t keys, std::int8_t type, Format format) {
  making.block = 0;
  making.is_awaited = true;
  NewTensor result = make_empty(sizes, allocator, keys, type, format);
  describe_new(result.words.data(), type, layout_of(format), sizes, {});
  return result;
}

NewTensor on_make_strided(Numbers sizes, Numbers strides, Address allocator, std::uint64_t keys, std::int8_t type) {
  making.block = 0;
  making.is_awaited = true;
  NewTensor result = make_strided(sizes, strides, allocator, keys, type);
  describe_new(result.words.data(), type, TensorLayout::kStrided, sizes, strides);
  return result;
}

const Tensor* on_resize(const Tensor* tensor, Numbers sizes, Format format) {
  const Making before = std::exchange(making, {.is_awaited = true});
  const Tensor* result = resize(tensor, sizes, format);
  making.is_awaited = false;
  if (before.still_empty == *tensor) describe_new(tensor, before.its_type, layout_of(format), sizes, {});
  return result;
}

}  // namespace

void hook_pytorch() {
  if (has_met_pytorch) return;
  const auto allocator = LoadedObject::only_named("libc10_cuda.so");
  if (!allocator || has_met_pytorch.exchange(true)) return;
  current_stream =
      reinterpret_cast<decltype(current_stream)>(allocator->find_export("_ZN3c104cuda20getCurrentCUDAStreamEa"));
  handle_of = reinterpret_cast<decltype(handle_of)>(allocator->find_export("_ZNK3c104cuda10CUDAStream6streamEv"));
  if (current_stream == nullptr || handle_of == nullptr) return;
  const auto core = LoadedObject::only_named("libtorch_cpu.so");
  hook_autograd(core);
  if (!report_memory.install(allocator, LoadedObject::only_named("libc10.so"), on_report_memory)) return;
  const auto operators = LoadedObject::only_named("libtorch_cuda.so");
  make_empty.install(operators, core, on_make_empty);
  make_strided.install(operators, core, on_make_strided);
  resize.install(operators, operators, on_resize);
  if ((wanted_checks() & protocol::kCheckMemory) != 0) hook_pytorch_allocator(*allocator);
}

Address context_of_new_tensor() {
  const Address context = current_context();
  return context != 0 ? context : address_of(primary_context_of(making.device));
}

bool has_pytorch() { return has_met_pytorch; }

Address stream_handle_of(TorchStream stream) { return std::max(handle_of(&stream), kLegacyStream); }

}  // namespace warpsight::agent
