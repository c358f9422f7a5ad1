#include "client/job/errands.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <list>

#include "base/child_process.h"
#include "base/failure.h"
#include "base/text.h"

namespace warpsight::job {
namespace {

// Returns the child's end.
Descriptor open_pipe(Descriptor& ours) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail_errno("cannot make a pipe; a lower --parallel needs fewer");
  ours = Descriptor(ends[0]);
  fcntl(ends[0], F_SETFL, O_NONBLOCK);
  return Descriptor(ends[1]);
}

// A bounded amount, so that one talkative child never keeps the others waiting. Closes the stream at its end.
void read_some(Descriptor& stream, std::string& text) {
  constexpr int kMostReads = 4;
  std::array<char, 1 << 16> piece;
  for (int reads = 0; stream && reads < kMostReads; reads++) {
    const ssize_t count = read(stream.get(), piece.data(), piece.size());
    if (count < 0) return;
    if (count == 0) stream = {};
    text.append(piece.data(), count);
  }
}

}  // namespace

Child::Child(const Command& command) : program_(std::filesystem::path(command.front()).filename()) {
  // A socket, because a write to it can do without SIGPIPE.
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    fail_errno("cannot make a socket; a lower --parallel needs fewer");
  input_ = Descriptor(ends[0]);
  const Descriptor input(ends[1]);
  const Descriptor output = open_pipe(output_);
  const Descriptor errors = open_pipe(errors_);
  pid_ = start_child({command.front(), command, {input.get(), output.get(), errors.get()}});
}

void Child::finish_input(std::string_view text) {
  if (input_ && !text.empty()) send(input_.get(), text.data(), text.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
  input_ = {};
}

void Child::terminate() const {
  if (!has_ended()) kill(pid_, SIGTERM);
}

void Child::read_streams() {
  constexpr std::size_t kMostErrorText = 4096;
  read_some(output_, output_text_);
  if (int status = 0; !output_ && waitpid(pid_, &status, WNOHANG) != 0) status_ = status;
  read_some(errors_, error_text_);
  error_text_.erase(0, error_text_.size() - std::min(error_text_.size(), kMostErrorText));
}

std::string Child::errors() const {
  constexpr std::size_t kMostLines = 3;
  constexpr std::string_view kOurs = "warpsight: ";
  const std::vector<std::string_view> lines = split(error_text_, "\r\n");
  std::string text;
  for (const std::string_view line : std::span(lines).last(std::min(lines.size(), kMostLines)))
    text.append(text.empty() ? "" : "; ").append(line.substr(line.starts_with(kOurs) ? kOurs.size() : 0));
  return text;
}

std::string Child::complaint() const {
  if (std::string text = errors(); !text.empty()) return text;
  const int status = status_.value_or(0);
  if (WIFSIGNALED(status)) return std::format("{} was ended by signal {}", program_, WTERMSIG(status));
  return std::format("{} ended with status {}, and gave no answer", program_, WEXITSTATUS(status));
}

void Errands::run(std::size_t most_at_once) {
  constexpr int kTickMilliseconds = 20;
  std::list<std::pair<Child, Attend>> running;
  std::vector<pid_t> left_running;
  while (!running.empty() || !waiting_.empty()) {
    for (; running.size() < most_at_once && !waiting_.empty(); waiting_.pop_front())
      running.emplace_back(Child(waiting_.front().first), std::move(waiting_.front().second));
    std::vector<pollfd> streams;
    bool is_one_ending = false;
    for (const auto& [child, attend] : running) {
      streams.push_back({child.output_.get(), POLLIN, 0});
      streams.push_back({child.errors_.get(), POLLIN, 0});
      is_one_ending |= !child.output_;
    }
    poll(streams.data(), streams.size(), is_one_ending ? 1 : kTickMilliseconds);
    const pollfd* stream = streams.data();
    for (auto errand = running.begin(); errand != running.end(); stream += 2) {
      auto& [child, attend] = *errand;
      if (stream[0].revents != 0 || stream[1].revents != 0 || !child.output_) child.read_streams();
      const bool is_done = attend(child);
      if (is_done && !child.has_ended()) left_running.push_back(child.pid_);
      errand = is_done ? running.erase(errand) : std::next(errand);
    }
    std::erase_if(left_running, [](pid_t pid) { return waitpid(pid, nullptr, WNOHANG) != 0; });
  }
}

Errands::Attend whole_output(Milliseconds time_limit,
                             std::function<void(const std::string& output, const std::string& trouble)> take) {
  return [time_limit, take = std::move(take), output = std::string()](Child& child) mutable {
    child.finish_input();
    output += child.take_output();
    if (!child.has_ended() && child.age() < time_limit) return false;
    child.terminate();
    if (child.has_ended()) {
      take(output, child.complaint());
    } else {
      take("", "there was no answer in " + seconds_text(time_limit));
    }
    return true;
  };
}

std::string output_of(const Command& command, Milliseconds time_limit) {
  std::string text;
  Errands errands;
  errands.add(command, whole_output(time_limit, [&](const std::string& output, const std::string& trouble) {
                if (output.empty()) fail("{}: {}", command.front(), trouble);
                text = output;
              }));
  errands.run(1);
  return text;
}

std::string seconds_text(Milliseconds duration) {
  return std::format("{:g} s", std::chrono::duration<double>(duration).count());
}

}  // namespace warpsight::job
