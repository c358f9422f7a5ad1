#pragma once

#include <functional>
#include <thread>

#include "base/pipes.h"
#include "base/subprocess.h"
#include "remote/link/dialogue.h"
#include "remote/link/messages.h"

namespace warpsight::remote {

// The far half of a RemoteCommand: starts one of warpsight's commands, and carries its streams.
class ServedCommand {
 public:
  explicit ServedCommand(const CommandRequest& request);

  // Returns how it ended, for the log. `is_allowed` is asked at every beat.
  std::string carry(MessageReader& from_client, int to_client, const std::function<bool()>& is_allowed);

  // Once the link is closed: ends the command unless it is the user's program, and saves what is still written.
  void outlive_link();

 private:
  Subprocess start(const CommandRequest& request);
  void obey(const Message& message);
  void feed_input();
  void collect(std::size_t stream, std::size_t most);
  void collect_exit();
  void send_waiting(int to_client);

  bool is_users_program_;
  Descriptor input_;
  std::array<Descriptor, 3> outputs_;
  Subprocess child_;
  Descriptor exit_notice_;
  std::jthread exit_watcher_;
  std::string unread_input_;
  bool has_input_ended_ = false;
  std::string unsent_;
};

}  // namespace warpsight::remote
