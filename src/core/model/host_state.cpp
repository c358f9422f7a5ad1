#include "core/model/host_state.h"

#include <algorithm>

namespace warpsight {
namespace {

template <typename Item>
const Item* numbered(const std::vector<Item>& items, std::uint32_t number) {
  const auto found = std::ranges::find(items, number, &Item::number);
  return found != items.end() ? &*found : nullptr;
}

}  // namespace

HostStack HostState::stack(StackIndex index) const {
  HostStack result;
  if (index >= stacks.size()) return result;
  for (const std::uint32_t frame : stacks[index]) {
    if (frame < frames.size()) result.push_back(frames[frame]);
  }
  return result;
}

std::string_view HostState::kernel_name(NameIndex index) const {
  return index < kernel_names.size() ? std::string_view(kernel_names[index]) : std::string_view();
}

const HostState::Stream* HostState::stream(std::uint32_t number) const { return numbered(streams, number); }
const HostState::Graph* HostState::graph(std::uint32_t number) const { return numbered(graphs, number); }

bool HostState::is_known_finished(const Launch& launch) const {
  const Stream* own = stream(launch.stream);
  return launch.serial <= (own != nullptr ? own->finished_serial : synchronised_serial);
}

const HostState::Launch* HostState::launch(std::uint64_t serial) const {
  const auto found = std::ranges::lower_bound(launches, serial, {}, &Launch::serial);
  return found != launches.end() && found->serial == serial ? &*found : nullptr;
}

const HostState::Tensor* HostState::tensor_at(std::uint64_t address, std::uint64_t serial) const {
  const auto found = std::ranges::find_if(tensors, [=](const Tensor& tensor) {
    return address - tensor.address < tensor.size && tensor.born < serial && serial <= tensor.freed.value_or(serial);
  });
  return found != tensors.end() ? &*found : nullptr;
}

bool HostState::may_have_waited(std::uint64_t handle, std::uint64_t from, std::uint64_t to) const {
  return std::ranges::any_of(waits, [=](const StreamWait& wait) {
    return wait.serial >= from && (wait.handle == 0 || (wait.handle == handle && wait.serial <= to));
  });
}

}  // namespace warpsight
