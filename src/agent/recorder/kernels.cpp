#include "agent/recorder/kernels.h"

#include <mutex>
#include <optional>

#include "agent/attach/call_gate.h"
#include "agent/recorder/recording.h"
#include "agent/stacks/stack_store.h"
#include "agent/support/handle_map.h"
#include "agent/support/spin_lock.h"

namespace warpsight::agent {
namespace {

using protocol::ArgumentDigest;

struct Kernel {
  protocol::RecordId name;
  std::uint16_t argument_bytes;
  std::uint8_t argument_count;
  bool knows_arguments;
  std::array<std::uint8_t, ArgumentDigest::kMostArguments> last_bytes;  // Each argument's digested size, less one.
};

// A launch takes a CUkernel or a CUfunction, and each kind has its own questions.
struct Questions {
  DriverFunction<const char**, Address> name;
  DriverFunction<Address, std::size_t, std::size_t*, std::size_t*> argument;
};
constinit std::array<Questions, 2> questions{{
    {decltype(Questions::name)("cuKernelGetName"), decltype(Questions::argument)("cuKernelGetParamInfo")},
    {decltype(Questions::name)("cuFuncGetName"), decltype(Questions::argument)("cuFuncGetParamInfo")},
}};

constinit SpinLock lock;
constinit HandleMap<Kernel, 8192> kernels;
constinit std::atomic<std::uint32_t> epoch =
    1;  // Counts the unloads of code. A cached kernel of an earlier epoch is stale.

struct Cached {
  Address function;
  std::uint32_t epoch;
  Kernel kernel;
  StackShape shape;
};
constinit std::array<std::array<std::array<Cached, 2>, 64>, kThreadsWithCaches> caches{};

[[gnu::tls_model("initial-exec")]] constinit thread_local bool is_probing = false;

void ask_about_parameters(const Questions& ask, Address function, KernelLayout& layout,
                          std::span<ParameterPlace> places) {
  constexpr DriverResult kNoSuchArgument = 1;
  constexpr std::size_t kMostAsked = 8192;
  DriverResult result = kSuccess;
  for (std::size_t offset = 0, size = 0; layout.count < kMostAsked; layout.count++) {
    result = ask.argument(function, layout.count, &offset, &size);
    if (result != kSuccess || size == 0) break;
    layout.bytes = static_cast<std::uint16_t>(offset + size);
    if (layout.count < places.size())
      places[layout.count] = {static_cast<std::uint16_t>(offset), static_cast<std::uint16_t>(size)};
  }
  layout.is_known = result == kNoSuchArgument;
}

Kernel ask_about(Address function) {
  std::array<ParameterPlace, ArgumentDigest::kMostArguments> places{};
  const KernelLayout layout = ask_for_layout(function, places);
  Kernel kernel{layout.name != nullptr && is_recording() ? store_text(layout.name) : 0, layout.bytes, 0,
                layout.is_known};
  for (const ParameterPlace& place : std::span(places).first(std::min(layout.count, places.size())))
    kernel.last_bytes[kernel.argument_count++] = std::min<std::size_t>(place.size, ArgumentDigest::kMostBytesEach) - 1;
  return kernel;
}

[[gnu::noinline]] Kernel kernel_of(Address function) {
  if (function == 0) return {};
  {
    const std::scoped_lock guard(lock);
    if (const Kernel* known = kernels.find(function); known != nullptr && is_fresh(known->name)) return *known;
  }
  const Kernel kernel = ask_about(function);
  if (const std::scoped_lock guard(lock); kernels.set(function, kernel)) return kernel;
  forget_kernels();
  return kernel;
}

Cached& look_up(const DriverCall& call, Address function, Cached& spare) {
  const std::uint32_t present = epoch.load(std::memory_order_relaxed);
  if (call.thread() == nullptr || call.thread()->index >= kThreadsWithCaches)
    return spare = {function, present, kernel_of(function), {}};
  auto& pair = caches[call.thread()->index][(protocol::mixed(0, function) >> 32) % caches[0].size()];
  for (Cached& cached : pair) {
    if (cached.function == function && cached.epoch == present && is_fresh(cached.kernel.name)) return cached;
  }
  pair[1] = pair[0];
  return pair[0] = {function, present, kernel_of(function), {}};
}

std::optional<ArgumentDigest> digest_of(const Kernel& kernel, const void* const* arguments) {
  if (!kernel.knows_arguments || (arguments == nullptr && kernel.argument_count > 0)) return std::nullopt;
  ArgumentDigest digest;
  for (std::size_t index = 0; index < kernel.argument_count; index++) {
    if (arguments[index] == nullptr) return std::nullopt;
    digest.add(arguments[index], kernel.last_bytes[index] + 1);
  }
  return digest;
}

}  // namespace

void find_kernel_functions() {
  for (Questions& ask : questions) {
    ask.name.find();
    ask.argument.find();
  }
}

DescribedKernel describe_kernel(const DriverCall& call, const KernelRequest& request) {
  Cached spare;
  auto& [function, since, kernel, shape] = look_up(call, request.function, spare);
  if (!is_recording()) return {{}, kernel.argument_bytes};
  const std::optional<ArgumentDigest> digest = digest_of(kernel, request.arguments);
  return {{kernel.name, store_launch_stack(call, shape), digest ? digest->value() : 0, request.grid, request.block,
           request.shared_bytes, call.thread_id()},
          kernel.argument_bytes,
          digest ? digest->pointers() : protocol::Pointers{}};
}

KernelLayout ask_for_layout(Address function, std::span<ParameterPlace> places) {
  KernelLayout layout;
  const GatedCall gated(this_thread, coarse_now());
  is_probing = true;
  for (const Questions& ask : questions) {
    const char* name = nullptr;
    if (ask.name(&name, function) != kSuccess || name == nullptr) continue;
    layout.name = name;
    ask_about_parameters(ask, function, layout, places);
    break;
  }
  is_probing = false;
  return layout;
}

std::uint32_t code_epoch() { return epoch; }

void forget_kernels() {
  const std::scoped_lock guard(lock);
  epoch++;
  kernels.erase_if([](const Kernel&) { return true; });
}

bool is_probing_driver() { return is_probing; }

}  // namespace warpsight::agent
