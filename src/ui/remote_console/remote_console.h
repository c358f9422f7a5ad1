#pragma once

#include "remote/link/remote_command.h"
#include "ui/console/output.h"

namespace warpsight::console {

// The user's half of a relayed console. Each command takes one round trip.
class RemoteConsole {
 public:
  // The far command has ended, and has said why.
  struct Ended {
    int wait_status = 0;
  };

  // `take_interrupt` is true, once, after Ctrl-C.
  RemoteConsole(const std::string& host, const remote::CommandRequest& request, Output& output,
                std::function<bool()> take_interrupt);

  // As a Console's.
  bool execute(std::string_view line);
  std::vector<std::string> completions(std::string_view line);
  bool notice_ending();
  void leave();

  bool is_done = false;

 private:
  // Shows events, and returns the body of the next message that is none. Null at the end.
  std::optional<std::string> next_answer();
  std::string ask(char kind, std::string_view line);
  void show(const remote::Message& event);

  remote::Conversation far_;
  Output& output_;
  std::function<bool()> take_interrupt_;
  bool has_shown_all_ = true;
};

}  // namespace warpsight::console
