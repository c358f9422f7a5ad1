// PyTorch's libraries, as far as the agent hooks them. One is built for each PART_ macro. The declarations give the
// real mangled names, and the real way of passing each value.
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

struct CUstream_st;
extern "C" int cuMemAlloc_v2(void**, std::size_t), cuIpcGetMemHandle(char*, void*);

#pragma GCC visibility push(default)
// NOLINTBEGIN(readability-identifier-naming,readability-convert-member-functions-to-static,misc-use-internal-linkage)

namespace c10 {
template <typename T>
struct ArrayRef {
  const T* data;
  std::size_t length;
};
struct Device {
  std::int8_t type;
  std::int8_t index;
};
struct DispatchKeySet {
  std::uint64_t keys;
};
enum class ScalarType : std::int8_t {};
enum class MemoryFormat : std::int8_t {};
struct DataPtr {
  void* data;
  std::unique_ptr<void, void (*)(void*)> context;
  Device device;
};
// It gives the address that the test has chosen, or with `bytes` a block of the native allocator.
struct Allocator {
  void* next;
  std::size_t bytes;
  std::optional<DataPtr> made;
  void allocate(std::int64_t size);
};
void reportMemoryUsageToProfiler(void*, std::int64_t, std::size_t, std::size_t, Device);
namespace cuda {
struct CUDAStream {
  Device device;
  std::int64_t id;
  std::uint64_t stream() const;
};
CUDAStream getCurrentCUDAStream(std::int8_t);

namespace CUDACachingAllocator {
struct ShareableHandle {
  std::ptrdiff_t offset;
  std::string handle;
};
using Pool = std::pair<unsigned long long, unsigned long long>;
struct CUDAAllocator {
  virtual ~CUDAAllocator() = default;
  virtual DataPtr allocate(std::size_t) = 0;
  virtual void* getBaseAllocation(void*, std::size_t*) = 0;
  virtual void recordStream(const DataPtr&, CUDAStream) = 0;
  virtual void beginAllocateToPool(std::int8_t, Pool, std::function<bool(CUstream_st*)>) = 0;
  virtual void endAllocateToPool(std::int8_t, Pool) = 0;
  virtual ShareableHandle shareIpcHandle(void*) = 0;
};
extern CUDAAllocator* allocator;
}  // namespace CUDACachingAllocator
}  // namespace cuda
}  // namespace c10

namespace at {
struct Tensor {
  std::unique_ptr<int> impl = std::make_unique<int>();
};
using Sizes = c10::ArrayRef<std::int64_t>;
namespace detail {
Tensor empty_generic(Sizes, c10::Allocator*, c10::DispatchKeySet, c10::ScalarType, std::optional<c10::MemoryFormat>);
Tensor empty_strided_generic(Sizes, Sizes, c10::Allocator*, c10::DispatchKeySet, c10::ScalarType);
}  // namespace detail
namespace native {
const Tensor& resize_cuda_(const Tensor&, Sizes, std::optional<c10::MemoryFormat>);
}
namespace sequence_number {
std::uint64_t peek();
std::uint64_t get_and_increment();
}  // namespace sequence_number
}  // namespace at

namespace torch::autograd {
struct Node : std::enable_shared_from_this<Node> {
  virtual ~Node() = default;
  std::uint64_t sequence_number = at::sequence_number::get_and_increment();
  void (*apply)() = nullptr;
};
struct GatherBackward0 : Node {};
struct Edge {
  Node* node;
};
struct GraphTask;
struct ReadyQueue;
struct InputBuffer {};
struct Engine {
  std::vector<at::Tensor> execute(const std::vector<Edge>&, const std::vector<at::Tensor>&, bool, bool, bool,
                                  const std::vector<Edge>&);
  void evaluate_function(std::shared_ptr<GraphTask>&, Node*, InputBuffer&, const std::shared_ptr<ReadyQueue>&);
};
}  // namespace torch::autograd

[[maybe_unused]] constexpr std::int64_t kBlockSize = 512;

#ifdef PART_c10
void c10::reportMemoryUsageToProfiler(void*, std::int64_t, std::size_t, std::size_t, Device) {}
#endif

#ifdef PART_c10_cuda
static std::int64_t current_stream = 0;
c10::cuda::CUDAStream c10::cuda::getCurrentCUDAStream(std::int8_t index) { return {{1, index}, current_stream}; }
std::uint64_t c10::cuda::CUDAStream::stream() const { return id; }
static std::map<void*, std::int64_t>& blocks =
    *new std::map<void*, std::int64_t>;  // NOLINT(bugprone-throwing-static-initialization)

namespace c10::cuda::CUDACachingAllocator {
namespace Native {
// As the real one, it is not exported. Each block is a segment of its own.
struct [[gnu::visibility("hidden")]] NativeCachingAllocator : CUDAAllocator {
  DataPtr allocate(std::size_t size) override {
    void* block = nullptr;
    const auto rounded = static_cast<std::int64_t>((size + kBlockSize - 1) / kBlockSize * kBlockSize);
    if (cuMemAlloc_v2(&block, rounded) != 0) throw std::runtime_error("out of memory");
    reportMemoryUsageToProfiler(block, blocks[block] = rounded, 0, 0, {1, 0});
    const auto give_back = [](void* own) {
      reportMemoryUsageToProfiler(own, -blocks.at(own), 0, 0, {1, 0});
      blocks.erase(own);
    };
    return {block, {block, give_back}, {1, 0}};
  }
  void* getBaseAllocation(void* block, std::size_t*) override { return blocks.find(block)->first; }
  void recordStream(const DataPtr&, CUDAStream) override { last_call = __func__; }
  void beginAllocateToPool(std::int8_t, Pool, std::function<bool(CUstream_st*)>) override { last_call = __func__; }
  void endAllocateToPool(std::int8_t, Pool) override { last_call = __func__; }
  ShareableHandle shareIpcHandle(void* block) override {
    ShareableHandle shared{blocks.at(block), std::string(64, 0)};
    cuIpcGetMemHandle(shared.handle.data(), block);
    return shared;
  }
  const char* last_call = nullptr;
};
}  // namespace Native
CUDAAllocator* allocator = new Native::NativeCachingAllocator;  // NOLINT(bugprone-throwing-static-initialization)
}  // namespace c10::cuda::CUDACachingAllocator

extern "C" std::size_t standin_native_blocks() { return blocks.size(); }

void c10::Allocator::allocate(std::int64_t size) {
  if (bytes != 0) made.emplace(cuda::CUDACachingAllocator::allocator->allocate(bytes));
  if (bytes != 0) return;
  if (next == nullptr) throw std::runtime_error("out of memory");
  reportMemoryUsageToProfiler(next, size, 0, 0, {1, 0});
}
extern "C" void standin_use_stream(std::int64_t handle) { current_stream = handle; }
extern "C" void standin_free(void* address) { c10::Allocator{address}.allocate(-kBlockSize); }
#endif

#ifdef PART_torch_cpu
static thread_local std::uint64_t next_number = 0;
std::uint64_t at::sequence_number::peek() { return next_number; }
std::uint64_t at::sequence_number::get_and_increment() { return next_number++; }
at::Tensor at::detail::empty_generic(Sizes sizes, c10::Allocator* allocator, c10::DispatchKeySet, c10::ScalarType,
                                     std::optional<c10::MemoryFormat>) {
  if (sizes.data[0] != 0) allocator->allocate(kBlockSize);
  return {};
}
at::Tensor at::detail::empty_strided_generic(Sizes, Sizes, c10::Allocator* allocator, c10::DispatchKeySet,
                                             c10::ScalarType) {
  allocator->allocate(kBlockSize);
  return {};
}
void torch::autograd::Engine::evaluate_function(std::shared_ptr<GraphTask>&, Node* node, InputBuffer&,
                                                const std::shared_ptr<ReadyQueue>&) {
  node->apply();
}
std::vector<at::Tensor> torch::autograd::Engine::execute(const std::vector<Edge>& roots, const std::vector<at::Tensor>&,
                                                         bool, bool, bool, const std::vector<Edge>&) {
  std::thread([&] {
    std::shared_ptr<GraphTask> task;
    InputBuffer inputs;
    evaluate_function(task, roots.front().node, inputs, {});
  }).join();
  return {};
}
#endif

#ifdef PART_torch_cuda
static c10::Allocator allocator;
const at::Tensor& at::native::resize_cuda_(const Tensor& tensor, Sizes, std::optional<c10::MemoryFormat>) {
  allocator.allocate(kBlockSize);
  return tensor;  // NOLINT(bugprone-return-const-ref-from-parameter)
}
// `how` is 'e' for empty, 's' for strided with `sizes` followed by the strides, or 'r' for resized. False if it threw.
extern "C" bool standin_make(void* address, char how, c10::ScalarType type, const std::int64_t* sizes,
                             std::size_t rank) try {
  allocator = {address};
  const std::int64_t none = 0;
  if (how == 'e') at::detail::empty_generic({sizes, rank}, &allocator, {}, type, {});
  if (how == 's') at::detail::empty_strided_generic({sizes, rank}, {sizes + rank, rank}, &allocator, {}, type);
  if (how == 'r')
    at::native::resize_cuda_(at::detail::empty_generic({&none, 1}, &allocator, {}, type, {}), {sizes, rank}, {});
  return true;
} catch (const std::runtime_error&) {
  return false;
}

// A tensor with real memory. The result is for the calls below, and starts with its address.
extern "C" c10::DataPtr* standin_tensor(c10::ScalarType type, const std::int64_t* sizes, std::size_t rank,
                                        std::size_t bytes) try {
  c10::Allocator own{nullptr, bytes};
  at::detail::empty_generic({sizes, rank}, &own, {}, type, {});
  return own.made ? new c10::DataPtr(std::move(*own.made)) : nullptr;
} catch (const std::runtime_error&) {
  return nullptr;
}

namespace native = c10::cuda::CUDACachingAllocator;
extern "C" void standin_delete(const c10::DataPtr* tensor) { delete tensor; }
extern "C" void standin_record_stream(const c10::DataPtr* tensor, std::int64_t stream) {
  native::allocator->recordStream(*tensor, {{1, 0}, stream});
}
extern "C" void standin_use_pool(bool does) {
  does ? native::allocator->beginAllocateToPool(0, {}, {}) : native::allocator->endAllocateToPool(0, {});
}
extern "C" std::ptrdiff_t standin_share(const c10::DataPtr* tensor, char* handle) {
  const native::ShareableHandle shared = native::allocator->shareIpcHandle(tensor->data);
  shared.handle.copy(handle, shared.handle.size());
  return shared.offset;
}
#endif

#ifdef PART_torch_python
static std::vector<std::shared_ptr<torch::autograd::Node>> nodes;
extern "C" void standin_add_node() { nodes.push_back(std::make_shared<torch::autograd::GatherBackward0>()); }
extern "C" void standin_backward(std::size_t node, void (*apply)()) {
  nodes.at(node)->apply = apply;
  torch::autograd::Engine().execute({{nodes.at(node).get()}}, {}, false, false, true, {});
}
#endif

// NOLINTEND(readability-identifier-naming,readability-convert-member-functions-to-static,misc-use-internal-linkage)
#pragma GCC visibility pop
