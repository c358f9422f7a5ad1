#include "remote/link/remote_command.h"

#include <poll.h>

#include <csignal>

#include "base/log.h"
#include "base/text.h"

namespace warpsight::remote {
namespace {

constexpr char kJustLook = 0;  // Any other byte in the wake pipe is a signal's number.

std::atomic<int> signal_pipe = -1;

void note_signal(int number) {
  const int saved = errno;
  const auto byte = static_cast<char>(number);
  std::ignore = write(signal_pipe, &byte, 1);
  errno = saved;
}

}  // namespace

RemoteCommand::RemoteCommand(std::string host, const CommandRequest& request, Streams streams,
                             std::function<void()> on_end)
    : host_(std::move(host)),
      runs_a_program_(request.words.front() == "run" || request.words.front() == "debug"),
      streams_(streams) {
  std::signal(SIGPIPE, SIG_IGN);
  std::vector<std::string> fields{request.folder, request.traits};
  fields.insert(fields.end(), request.words.begin(), request.words.end());
  const std::string opening = encoded(kind::kHello, hello_body()) + encoded(kind::kRequest, joined_fields(fields));
  link_ = connect_to(host_);
  write_log(LogLevel::kInfo, "asking {} for '{}'", host_, request.words.front());
  // Without waiting for the greeting, which saves a round trip. If this fails, there will be none.
  std::ignore = send(link_->socket(), opening.data(), opening.size(), 0);
  await_greeting(*link_, host_);
  stop_blocking(wake_.writing.get());
  sender_ = std::jthread([this] { send_all(); });
  status_ = std::async(std::launch::async, [this, on_end = std::move(on_end)] {
    const auto call = [](const std::function<void()>* end) {
      if (*end) (*end)();
    };
    const std::unique_ptr<const std::function<void()>, decltype(call)> at_end(&on_end);
    return receive_all();
  });
}

RemoteCommand::~RemoteCommand() {
  for (const auto& [number, handler] : old_handlers_) std::signal(number, handler);
  is_ending_ = true;
  wake(kJustLook);
  shutdown(link_->socket(), SHUT_RDWR);
}

void RemoteCommand::pass_on_signals(std::initializer_list<int> signals) {
  signal_pipe = wake_.writing.get();
  for (const int number : signals) {
    old_handlers_.emplace_back(number, std::signal(number, note_signal));
    if (old_handlers_.back().second == SIG_IGN) std::signal(number, SIG_IGN);  // As under nohup.
  }
}

void RemoteCommand::wake(char reason) const { std::ignore = write(wake_.writing.get(), &reason, 1); }

void RemoteCommand::fail_lost(std::string_view how) const {
  fail("the link to {} {}. Within {} s that side detaches, and the program goes on{}", host_, how,
       kSilenceLimit.count(), runs_a_program_ ? ", with its output in warpsight/output in the state folder there" : "");
}

void RemoteCommand::deliver(int stream, std::string_view bytes) {
  if (stream < 0) return;
  try {
    write_all(stream, bytes_in(bytes), "what " + host_ + " sent");
  } catch (const Failure&) {
    pollfd reader{stream, 0, 0};
    if (poll(&reader, 1, 0) == 0) throw;
    wake(SIGPIPE);  // Whoever read it has gone, and the far command learns of that as it would here.
  }
}

int RemoteCommand::receive_all() {
  MessageReader reader(link_->socket());
  while (true) {
    std::optional<Message> message;
    try {
      message = reader.next(Clock::now() + kSilenceLimit);
    } catch (const MessageReader::Silence&) {
      fail_lost(std::format("has been silent for {} s", kSilenceLimit.count()));
    }
    if (!message) fail_lost("was closed");
    switch (message->kind) {
      case kind::kHello:
        if (const std::string release = check_hello(message->body, host_); release != own_release()) {
          deliver(STDERR_FILENO, printable(std::format("warpsight: {} has version {}, and this one is {}", host_,
                                                       release, own_release())) +
                                     "\n");
        }
        break;
      case kind::kRefusal: fail("{}: {}", host_, message->body);
      case kind::kOutput: deliver(streams_.output, message->body); break;
      case kind::kErrors: deliver(streams_.errors, message->body); break;
      case kind::kAnswers: deliver(streams_.answers, message->body); break;
      case kind::kInputTaken:
        input_on_its_way_ -= number_field(message->body);
        wake(kJustLook);
        break;
      case kind::kExit: return static_cast<int>(number_field(message->body));
      default: break;  // A beat, or something of a later release.
    }
  }
}

// On a thread of its own, so that the beats go on while a pager keeps the output waiting.
void RemoteCommand::send_all() try {
  std::array<char, 65536> chunk;
  int input = streams_.input;
  if (input < 0) send_message(link_->socket(), kind::kInput);
  for (Deadline next_beat = Clock::now() + kBeatInterval; !is_ending_;) {
    const bool has_room = input_on_its_way_ + chunk.size() <= kInputWindow;
    std::array<pollfd, 2> sources{{{wake_.reading.get(), POLLIN, 0}, {has_room ? input : -1, POLLIN, 0}}};
    poll_until(sources, next_beat);
    if (Clock::now() >= next_beat) {
      send_message(link_->socket(), kind::kBeat);
      next_beat = Clock::now() + kBeatInterval;
    }
    if (char reason = kJustLook; sources[0].revents != 0 && read(sources[0].fd, &reason, 1) == 1 && reason != kJustLook)
      send_message(link_->socket(), kind::kSignal, std::to_string(reason));
    if (sources[1].revents == 0) continue;
    const ssize_t count = read(input, chunk.data(), chunk.size());
    if (count < 0 && (errno == EINTR || errno == EAGAIN)) continue;
    const std::string_view piece(chunk.data(), std::max<ssize_t>(count, 0));
    input_on_its_way_ += piece.size();
    send_message(link_->socket(), kind::kInput, piece);
    if (piece.empty()) input = -1;
  }
} catch (const Failure&) {
  return;  // The receiving thread sees the link end too, and reports it.
}

Conversation::Conversation(const std::string& host, const CommandRequest& request, std::size_t largest_answer)
    : reader_(ends_.near.get(), largest_answer),
      command_(host, request, {.input = ends_.far.get(), .answers = ends_.far.get()},
               [this] { shutdown(ends_.far.get(), SHUT_RDWR); }) {}

bool Conversation::say(char kind, std::string_view body) {
  try {
    send_message(ends_.near.get(), kind, body);
    return true;
  } catch (const Failure&) {
    return false;
  }
}

bool Conversation::has_news(Deadline deadline) {
  return reader_.has_unread() || wait_until_ready(ends_.near.get(), POLLIN, deadline);
}

int Conversation::finish() {
  end_input();
  return command_.wait();
}

}  // namespace warpsight::remote
