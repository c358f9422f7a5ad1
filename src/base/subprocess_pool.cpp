#include "base/subprocess_pool.h"

#include <sys/socket.h>
#include <unistd.h>

#include <list>

#include "base/failure.h"
#include "base/pipes.h"
#include "base/text.h"

namespace warpsight {
namespace {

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

PipedProcess::PipedProcess(const Command& command)
    : program_(std::filesystem::path(command.front()).filename()), process_(start(command)) {}

Subprocess PipedProcess::start(const Command& command) {
  SocketPair input;  // Unlike a pipe, it can be written to without a SIGPIPE.
  Pipe output;
  Pipe errors;
  input_ = std::move(input.near);
  output_ = std::move(output.reading);
  errors_ = std::move(errors.reading);
  stop_blocking(output_.get());
  stop_blocking(errors_.get());
  return Subprocess({command.front(), command, {input.far.get(), output.writing.get(), errors.writing.get()}});
}

void PipedProcess::finish_input(std::string_view text) {
  if (input_ && !text.empty()) send(input_.get(), text.data(), text.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
  input_ = {};
}

void PipedProcess::read_streams() {
  constexpr std::size_t kMostErrorText = 4096;
  read_some(output_, output_text_);
  if (!output_) process_.wait_until(Clock::now());
  read_some(errors_, error_text_);
  error_text_.erase(0, error_text_.size() - std::min(error_text_.size(), kMostErrorText));
}

std::string PipedProcess::errors() const {
  constexpr std::size_t kMostLines = 3;
  constexpr std::string_view kOurs = "warpsight: ";
  const std::vector<std::string_view> lines = split(error_text_, "\r\n");
  return join(std::span(lines).last(std::min(lines.size(), kMostLines)), "; ",
              [&](std::string_view line) { return line.substr(line.starts_with(kOurs) ? kOurs.size() : 0); });
}

std::string PipedProcess::complaint() const {
  if (std::string text = errors(); !text.empty()) return text;
  return std::format("{} {}, and gave no answer", program_, process_.status().value_or(ExitStatus()).text());
}

void SubprocessPool::run(std::size_t most_at_once) {
  constexpr int kTickMilliseconds = 20;
  std::list<std::pair<PipedProcess, Attend>> running;
  std::vector<Subprocess> left_running;
  while (!running.empty() || !waiting_.empty()) {
    for (; running.size() < most_at_once && !waiting_.empty(); waiting_.pop_front())
      running.emplace_back(PipedProcess(waiting_.front().first), std::move(waiting_.front().second));
    std::vector<pollfd> streams;
    bool is_one_ending = false;
    for (const auto& [child, attend] : running) {
      streams.push_back({child.output_.get(), POLLIN, 0});
      streams.push_back({child.errors_.get(), POLLIN, 0});
      is_one_ending |= !child.output_;
    }
    poll(streams.data(), streams.size(), is_one_ending ? 1 : kTickMilliseconds);
    const pollfd* stream = streams.data();
    for (auto one = running.begin(); one != running.end(); stream += 2) {
      auto& [child, attend] = *one;
      if (stream[0].revents != 0 || stream[1].revents != 0 || !child.output_) child.read_streams();
      const bool is_done = attend(child);
      if (is_done && !child.has_ended()) left_running.push_back(child.process_);
      one = is_done ? running.erase(one) : std::next(one);
    }
    std::erase_if(left_running, [](Subprocess& one) { return one.wait_until(Clock::now()).has_value(); });
  }
}

SubprocessPool::Attend whole_output(Milliseconds time_limit,
                                    std::function<void(const std::string& output, const std::string& trouble)> take) {
  return [time_limit, take = std::move(take), output = std::string()](PipedProcess& child) mutable {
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

CommandResult run_to_end(const Command& command, Milliseconds time_limit) try {
  CommandResult result;
  SubprocessPool pool;
  pool.add(command, [&](PipedProcess& child) {
    child.finish_input();
    result.output += child.take_output();
    if (!child.has_ended() && child.age() < time_limit) return false;
    result.complaint = child.has_ended() ? child.complaint() : "there was no answer in " + seconds_text(time_limit);
    result.has_succeeded = child.has_succeeded();
    if (!child.has_ended()) result.output.clear();
    child.kill();
    return true;
  });
  pool.run(1);
  return result;
} catch (const Failure& failure) {
  return {.complaint = failure.what()};
}

std::string output_of(const Command& command, Milliseconds time_limit) {
  const CommandResult result = run_to_end(command, time_limit);
  if (result.output.empty()) fail("{}: {}", command.front(), result.complaint);
  return result.output;
}

}  // namespace warpsight
