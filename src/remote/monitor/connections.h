#pragma once

#include <list>

#include "base/pipes.h"
#include "base/subprocess.h"

namespace warpsight::monitor {

// Gives each connection to a process of its own, which does the handshake, and goes on if the monitor ends.
class Connections {
 public:
  static constexpr std::size_t kMostStrangers = 32;
  static constexpr std::size_t kMostClients = 64;

  using Log = void (*)(std::string_view line);

  Connections(Descriptor listener, Log log);

  // For poll. `handle` takes them back in the same order.
  std::vector<pollfd> events() const;
  void handle(std::span<const pollfd> events);
  // Call it on SIGCHLD.
  void reap();

 private:
  struct Served {
    Subprocess process;
    std::string address;
    Descriptor progress;  // Closed when the connection is over, though the process may still save output.
    bool is_known = false;
  };

  void accept_one();
  bool make_room(const std::string& address);

  Descriptor listener_;
  Log log_;
  std::list<Served> served_;
};

}  // namespace warpsight::monitor
