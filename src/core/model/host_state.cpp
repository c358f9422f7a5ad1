#include "core/model/host_state.h"

#include <algorithm>
#include <format>

namespace warpsight {
namespace {

std::string_view file_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

// The outermost frame in the library or program that called CUDA.
const HostFrame* entry_of_caller(const HostStack& stack) {
  const HostFrame* found = nullptr;
  for (const HostFrame& frame : stack) {
    if (found != nullptr && frame.module != found->module) break;
    if (!file_name(frame.module.value_or("")).starts_with("libcudart")) found = &frame;
  }
  return found;
}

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

const HostFrame* own_host_frame(const HostStack& stack) {
  auto found = std::ranges::find(stack, false, &HostFrame::library);
  if (found == stack.end()) found = std::ranges::find(stack, Language::kPython, &HostFrame::language);
  return found != stack.end() ? &*found : nullptr;
}

std::string host_place(const HostStack& stack) {
  const HostFrame* own = own_host_frame(stack);
  if (own != nullptr && own->file && own->line) return std::format("{}:{}", file_name(*own->file), *own->line);
  const HostFrame* shown = own != nullptr ? own : entry_of_caller(stack);
  if (shown == nullptr || !shown->module) return "an unknown place";
  const std::string place = std::format("{}+{:#x}", file_name(*shown->module), shown->offset);
  return own != nullptr && own->function ? std::format("{} ({})", *own->function, place) : place;
}

}  // namespace warpsight
