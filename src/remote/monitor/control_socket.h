#pragma once

#include <optional>

#include "base/descriptor.h"
#include "remote/monitor/notice.h"

namespace warpsight::monitor {

// The monitor's socket for the processes of its own machine. An agent only knocks; a command also says something.

struct Whereabouts {
  std::int32_t pid = 0;
  std::string listen;
  std::optional<std::string> page;  // With its token.
};

// Null if this user has no monitor here.
std::optional<Whereabouts> ask_whereabouts();

// Does nothing without a monitor, and never waits for one.
void announce(const Report& report);

class ControlSocket {
 public:
  // Fails if this user has a monitor already.
  ControlSocket();

  int descriptor() const { return socket_.get(); }
  // Takes the next caller. `whereabouts` is told to this user alone, and only this user's notices count.
  std::optional<Notice> answer(const Whereabouts& whereabouts) const;

 private:
  Descriptor socket_;
};

}  // namespace warpsight::monitor
