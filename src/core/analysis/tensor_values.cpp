#include "core/analysis/tensor_values.h"

#include <algorithm>
#include <chrono>
#include <set>

#include "base/failure.h"
#include "core/analysis/fault_sites.h"
#include "core/analysis/memory_notes.h"
#include "core/analysis/origins.h"

namespace warpsight {
namespace {

// A stopped GPU's memory comes at about 140 MB/s.
constexpr std::uint64_t kBudgetBytes = 8 << 20;
constexpr std::chrono::milliseconds kBudgetTime{100};
constexpr std::uint64_t kLargestKept = 256 << 10;

// Places in the host's list of tensors.
std::set<std::size_t> tensors_of_faults(Inspect& target, CodeMap& code, const HostState& host) {
  std::set<std::size_t> places;
  std::set<const Grid*> seen{nullptr};
  for (const FaultSite& site : find_fault_sites(target.devices())) {
    if (!seen.insert(site.grid).second) continue;
    const LaunchMarks marks = marks_of(target, code, *site.device, *site.grid);
    const std::optional<Origin> origin = find_origin(host, marks);
    if (!origin) continue;
    const std::uint64_t serial = origin->sites.front().serial;
    for (const std::uint64_t word : marks.argument_words) {
      const HostState::Tensor* tensor = host.tensor_at(word, serial);
      if (tensor != nullptr && !is_new_at(*tensor, serial)) places.insert(tensor - host.tensors.data());
    }
  }
  return places;
}

}  // namespace

std::vector<MemoryRegion> read_tensor_values(Inspect& target, CodeMap& code, HostState& host) {
  std::vector<HostState::Tensor*> wanted;
  if (host.tensors.empty()) return {};
  try {
    for (const std::size_t place : tensors_of_faults(target, code, host)) wanted.push_back(&host.tensors[place]);
  } catch (const Failure&) {
    return {};  // A damaged module has its own note.
  }
  // Indexes cause most faults.
  std::ranges::sort(wanted, {}, [](const HostState::Tensor* tensor) {
    const ElementType* type = element_type_named(tensor->form.type);
    return std::pair(type == nullptr || !type->is_integer(), tensor->size);
  });
  const auto deadline = std::chrono::steady_clock::now() + kBudgetTime;
  std::uint64_t left = kBudgetBytes;
  std::vector<MemoryRegion> kept;
  for (HostState::Tensor* tensor : wanted) {
    if (tensor->size > left || std::chrono::steady_clock::now() > deadline) continue;
    left -= tensor->size;
    std::optional<Bytes> bytes =
        target.read({}, {tensor->address, static_cast<std::uint32_t>(tensor->size), Space::kGlobal});
    if (!bytes) continue;
    tensor->values = summarise_values(tensor->form, *bytes);
    if (tensor->size <= kLargestKept) kept.push_back({tensor->address, std::move(*bytes)});
  }
  return kept;
}

}  // namespace warpsight
