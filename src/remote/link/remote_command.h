#pragma once

#include <atomic>

#include <functional>
#include <future>
#include <thread>

#include "base/pipes.h"
#include "remote/link/dialogue.h"
#include "remote/link/link.h"
#include "remote/link/messages.h"

namespace warpsight::remote {

// One of warpsight's commands that runs on another machine, with its streams carried here.
class RemoteCommand {
 public:
  // Ours to read and write, until `wait` returns. The command gets no input, or its answers are dropped, for -1.
  struct Streams {
    int input = -1;
    int output = STDOUT_FILENO;
    int errors = STDERR_FILENO;
    int answers = -1;
  };

  // `on_end` is called on another thread when nothing more will be written to the streams.
  RemoteCommand(std::string host, const CommandRequest& request, Streams streams, std::function<void()> on_end = {});
  ~RemoteCommand();

  // Until this object ends, these signals go to the far command instead.
  void pass_on_signals(std::initializer_list<int> signals);

  void send_signal(int number) const { wake(static_cast<char>(number)); }

  // The far command's wait status. Fails if it was refused, or the link was lost.
  int wait() { return status_.get(); }

 private:
  int receive_all();
  void deliver(int stream, std::string_view bytes);
  void send_all();
  void wake(char reason) const;
  [[noreturn]] void fail_lost(std::string_view how) const;

  std::string host_;
  bool runs_a_program_;
  Streams streams_;
  std::unique_ptr<Link> link_;
  Pipe wake_;
  std::atomic<std::size_t> input_on_its_way_ = 0;
  std::atomic<bool> is_ending_ = false;
  std::vector<std::pair<int, void (*)(int)>> old_handlers_;
  std::shared_future<int> status_;
  std::jthread sender_;
};

// A far command whose input and answers are messages.
class Conversation {
 public:
  Conversation(const std::string& host, const CommandRequest& request, std::size_t largest_answer = kLargestMessage);
  ~Conversation() { shutdown(ends_.near.get(), SHUT_RDWR); }

  // False if the command has ended.
  bool say(char kind, std::string_view body = {});
  // Null once it has ended.
  std::optional<Message> hear() { return reader_.next(); }
  // True if `hear` has something to read, if only the end.
  bool has_news(Deadline deadline);
  void end_input() { shutdown(ends_.near.get(), SHUT_WR); }
  // Ends its input, and waits.
  int finish();

  RemoteCommand& command() { return command_; }

 private:
  SocketPair ends_;
  MessageReader reader_;
  RemoteCommand command_;
};

}  // namespace warpsight::remote
