#include "ui/remote_console/remote_console.h"

#include <csignal>

#include "ui/remote_console/relay.h"

namespace warpsight::console {
namespace {

constexpr std::size_t kLargestEvent = 256 << 20;  // A table of every lane of a full GPU fits.
constexpr std::chrono::milliseconds kInterruptInterval{50};

}  // namespace

RemoteConsole::RemoteConsole(const std::string& host, const remote::CommandRequest& request, Output& output,
                             std::function<bool()> take_interrupt)
    : far_(host, request, kLargestEvent), output_(output), take_interrupt_(std::move(take_interrupt)) {
  if (!next_answer()) throw Ended{far_.finish()};
}

void RemoteConsole::show(const remote::Message& event) {
  try {
    replay(event.body, output_);
  } catch (const std::exception& error) {
    has_shown_all_ = false;
    output_.error(error);
  }
}

std::optional<std::string> RemoteConsole::next_answer() {
  while (true) {
    if (take_interrupt_()) far_.command().send_signal(SIGINT);
    if (!far_.has_news(Clock::now() + kInterruptInterval)) continue;
    std::optional<remote::Message> message = far_.hear();
    if (!message) return std::nullopt;
    if (message->kind != relay::kEvent) return std::move(message->body);
    show(*message);
  }
}

std::string RemoteConsole::ask(char kind, std::string_view line) {
  far_.say(kind, line.substr(0, remote::kLargestMessage));
  std::optional<std::string> answer = next_answer();
  if (!answer) throw Ended{far_.finish()};
  return std::move(*answer);
}

bool RemoteConsole::execute(std::string_view line) {
  has_shown_all_ = true;
  const std::vector<std::string> flags = remote::fields_of(ask(relay::kExecute, line), 2);
  is_done = flags[1] == "1";
  return flags[0] == "1" && has_shown_all_;
}

// These two are called from within the line editor, which is C. The next command reports a link that has ended.
std::vector<std::string> RemoteConsole::completions(std::string_view line) {
  far_.say(relay::kComplete, line);
  return remote::fields_of(next_answer().value_or(""), 0);
}

bool RemoteConsole::notice_ending() {
  bool has_printed = false;
  for (std::optional<remote::Message> event; !is_done && far_.has_news(Clock::now()); has_printed = true) {
    event = far_.hear();
    is_done = !event;
    event ? show(*event) : output_.line("The far side has gone; press Enter.");
  }
  return has_printed;
}

void RemoteConsole::leave() {
  far_.end_input();
  next_answer();
  if (const int status = far_.finish(); status != 0) throw Ended{status};
}

}  // namespace warpsight::console
