#pragma once

#include "core/debugger/debugger.h"
#include "core/debugger/table.h"

namespace warpsight::dap {

// The focused thread, whichever that is. The report's groups follow it.
constexpr std::int32_t kFocusedThread = 1;

struct FrameRef {
  std::optional<ThreadId> thread;  // Without one there are only globals.
  std::size_t index = 0;           // As the editor counts them.
  std::size_t physical = 0;
  std::size_t inlined = 0;
};

// Something that the editor can unfold.
struct Container {
  enum class Kind : std::uint8_t { kLocals, kCoordinates, kRegisters, kValue };

  Kind kind{};
  FrameRef frame;
  expr::Value value;
  std::string expression;  // That gives the value; empty if none does.
};

// Numbers are never used again, so one from an earlier stop cannot name something else.
template <typename T>
class Numbered {
 public:
  std::size_t add(T item) {
    items_.push_back(std::move(item));
    return forgotten_ + items_.size();
  }

  std::optional<T> find(std::size_t number) const {
    if (number <= forgotten_ || number > forgotten_ + items_.size()) return std::nullopt;
    return items_[number - forgotten_ - 1];
  }

  T at(std::size_t number) const {
    std::optional<T> item = find(number);
    if (!item) fail("reference {} is not one of this stop", number);
    return std::move(*item);
  }

  void clear() { forgotten_ += std::exchange(items_, {}).size(); }

 private:
  std::vector<T> items_;
  std::size_t forgotten_ = 0;
};

struct ThreadGroup {
  ThreadId first;
  std::string name;
};

// What holds only until the GPU moves.
struct StoppedState {
  Stop stop;
  std::optional<ThreadId> stopped_thread;
  Numbered<FrameRef> frames;
  Numbered<Container> containers;
  Numbered<Breakpoint> watchpoints;  // Those that the editor has asked about.
  std::optional<std::vector<ThreadGroup>> groups;
  std::map<std::string, Table> pages;  // Scrolling asks for the same one many times.

  void clear() {
    stop = {};
    frames.clear();
    containers.clear();
    watchpoints.clear();
    groups.reset();
    pages.clear();
  }
};

}  // namespace warpsight::dap
