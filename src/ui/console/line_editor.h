#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace warpsight::console {

// Reads lines from a terminal, with history and completion, through libedit.
class LineEditor {
 public:
  struct Hooks {
    std::function<std::vector<std::string>(std::string_view line)> complete;
    // Called a few times a second while the user is not typing. True if it has printed something.
    std::function<bool()> on_idle;
    // True, once, after Ctrl-C.
    std::function<bool()> take_interrupt;
  };

  explicit LineEditor(Hooks hooks);
  ~LineEditor();

  // Null at the end of input. Ctrl-C drops the line, and begins another.
  std::optional<std::string> read();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace warpsight::console
