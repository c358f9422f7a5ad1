#include "remote/link/served_command.h"

#include <sys/ioctl.h>
#include <sys/wait.h>

#include <csignal>

#include "base/places.h"
#include "base/subprocess.h"
#include "remote/link/leftover_output.h"

namespace warpsight::remote {
namespace {

constexpr std::array kKindsOfOutputs{kind::kOutput, kind::kErrors, kind::kAnswers};
constexpr std::size_t kPieceSize = 65536;
constexpr std::size_t kMostUnsent = 4 * kPieceSize;

void enter_folder(const std::string& folder) {
  const std::filesystem::path home = environment_variable("HOME");
  // A user without a home can still name a folder, or need none.
  if (chdir((home / folder).c_str()) != 0 && !folder.empty()) fail_errno("cannot enter " + folder);
}

}  // namespace

Subprocess ServedCommand::start(const CommandRequest& request) {
  enter_folder(request.folder);
  Pipe input;
  std::array<Pipe, 3> outputs;
  std::vector<std::string> arguments{"warpsight"};
  arguments.insert(arguments.end(), request.words.begin(), request.words.end());
  const Subprocess child(
      {own_executable(),
       arguments,
       {input.reading.get(), outputs[0].writing.get(), outputs[1].writing.get(), outputs[2].writing.get()},
       {{kTraitsVariable, request.traits}, {"PWD", std::filesystem::current_path()}},
       true});
  input_ = std::move(input.writing);
  stop_blocking(input_.get());
  for (std::size_t stream = 0; stream < outputs.size(); stream++)
    outputs_.at(stream) = std::move(outputs.at(stream).reading);
  return child;
}

ServedCommand::ServedCommand(const CommandRequest& request)
    : is_users_program_(request.words.front() == "run"), child_(start(request)) {
  Pipe notice;
  exit_notice_ = std::move(notice.reading);
  // It leaves the child unreaped, so that its pid is still its own when a signal comes.
  exit_watcher_ = std::jthread([child = child_.pid(), end = std::move(notice.writing)]() mutable {
    siginfo_t facts{};
    while (waitid(P_PID, child, &facts, WEXITED | WNOWAIT) != 0 && errno == EINTR) continue;
    end = Descriptor();
  });
}

void ServedCommand::obey(const Message& message) {
  if (message.kind == kind::kSignal) child_.signal_group(static_cast<int>(number_field(message.body)));
  if (message.kind != kind::kInput) return;
  has_input_ended_ |= message.body.empty();
  unread_input_ += message.body;
  if (unread_input_.size() > kInputWindow) fail("the client sent more input than it may");
}

void ServedCommand::feed_input() {
  if (!unread_input_.empty()) {
    const ssize_t written = write(input_.get(), unread_input_.data(), unread_input_.size());
    if (written < 0 && errno == EAGAIN) return;
    // What the command no longer reads is dropped, and not acknowledged, so that the client stops sending.
    unread_input_.erase(0, written < 0 ? std::string::npos : written);
    if (written > 0) unsent_ += encoded(kind::kInputTaken, std::to_string(written));
  }
  if (unread_input_.empty() && has_input_ended_) input_ = Descriptor();
}

void ServedCommand::collect(std::size_t stream, std::size_t most) {
  std::string piece(most, '\0');
  const ssize_t count = read(outputs_.at(stream).get(), piece.data(), piece.size());
  if (count == 0) outputs_.at(stream) = Descriptor();
  if (count > 0) unsent_ += encoded(kKindsOfOutputs.at(stream), std::string_view(piece.data(), count));
}

// Its children may keep the pipes open, so only what is in them now is waited for.
void ServedCommand::collect_exit() {
  for (std::size_t stream = 0; stream < outputs_.size(); stream++) {
    if (int waiting = 0; ioctl(outputs_.at(stream).get(), FIONREAD, &waiting) == 0 && waiting > 0)
      collect(stream, waiting);
  }
  unsent_ += encoded(kind::kExit, std::to_string(child_.wait().wait_status));
}

void ServedCommand::send_waiting(int to_client) {
  if (unsent_.empty()) return;
  const ssize_t written = write(to_client, unsent_.data(), unsent_.size());
  if (written < 0 && errno != EAGAIN) fail_errno("the link was lost");
  unsent_.erase(0, std::max<ssize_t>(written, 0));
}

std::string ServedCommand::carry(MessageReader& from_client, int to_client, const std::function<bool()>& is_allowed) {
  stop_blocking(to_client);
  Deadline next_beat = Clock::now() + kBeatInterval;
  for (Deadline silence_deadline = Clock::now() + kSilenceLimit;;) {
    while (const std::optional<Message> message = from_client.take()) obey(*message);
    feed_input();
    send_waiting(to_client);
    const auto source = [this](const Descriptor& fd) {
      return pollfd{!child_.status() && unsent_.size() < kMostUnsent ? fd.get() : -1, POLLIN, 0};
    };
    std::array<pollfd, 7> events{source(outputs_[0]),
                                 source(outputs_[1]),
                                 source(outputs_[2]),
                                 source(exit_notice_),
                                 {from_client.descriptor(), POLLIN, 0},
                                 {unsent_.empty() ? -1 : to_client, POLLOUT, 0},
                                 {unread_input_.empty() ? -1 : input_.get(), POLLOUT, 0}};
    poll_until(events, std::min(next_beat, silence_deadline));
    for (std::size_t stream = 0; stream < outputs_.size(); stream++) {
      if (events.at(stream).revents != 0) collect(stream, kPieceSize);
    }
    if (events[3].revents != 0) collect_exit();
    if (events[4].revents != 0) {
      // The client hangs up first, since closing here could drop what it has not read.
      if (!from_client.fill()) return child_.status() ? "it is done" : "the client has gone";
      silence_deadline = Clock::now() + kSilenceLimit;
    }
    if (Clock::now() >= silence_deadline)
      return std::format("the client has been silent for {} s", kSilenceLimit.count());
    if (Clock::now() < next_beat) continue;
    if (!is_allowed()) {
      unsent_ += encoded(kind::kRefusal, "this client has been revoked");
      send_waiting(to_client);
      wait_until_ready(from_client.descriptor(), POLLRDHUP, Clock::now() + std::chrono::seconds(1));
      return "the client has been revoked";
    }
    if (unsent_.empty()) unsent_ = encoded(kind::kBeat);
    next_beat = Clock::now() + kBeatInterval;
  }
}

void ServedCommand::outlive_link() {
  // Whatever ends a command, its engine resumes the GPU and detaches.
  if (!is_users_program_) child_.signal(SIGHUP);
  input_ = Descriptor();
  outputs_[2] = Descriptor();
  save_leftover_output(std::span(outputs_).first(2), child_.pid());
}

}  // namespace warpsight::remote
