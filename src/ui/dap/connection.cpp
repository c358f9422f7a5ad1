#include "ui/dap/connection.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <csignal>

#include "ui/dap/fields.h"

namespace warpsight::dap {
namespace {

constexpr std::size_t kMostRequestParts = 10'000;

volatile std::sig_atomic_t was_asked_to_end = 0;

Json response_to(const Request& request, bool has_worked) {
  return {{"type", "response"}, {"request_seq", request.seq}, {"success", has_worked}, {"command", request.command}};
}

}  // namespace

Json message_of(const Request& request) {
  return {{"seq", request.seq}, {"type", "request"}, {"command", request.command}, {"arguments", request.arguments}};
}

std::optional<std::string> read_available(int fd) {
  if (!wait_until_ready(fd, POLLIN, Clock::now())) return "";
  std::array<char, 65536> chunk;
  const ssize_t count = read(fd, chunk.data(), chunk.size());
  if (count < 0 && (errno == EAGAIN || errno == EINTR)) return "";
  return count > 0 ? std::optional(std::string(chunk.data(), count)) : std::nullopt;
}

void Connection::close_at_signals() {
  for (const int number : {SIGTERM, SIGHUP, SIGINT}) std::signal(number, [](int) { was_asked_to_end = 1; });
}

bool Connection::is_open() const { return is_open_ && was_asked_to_end == 0; }

void Connection::take_in(std::chrono::milliseconds timeout, std::span<const int> others) {
  if (!is_open()) return;
  std::vector<pollfd> watched{{input_, POLLIN, 0}};
  for (const int other : others) watched.push_back({other, POLLIN, 0});
  poll(watched.data(), watched.size(), static_cast<int>(timeout.count()));
  const std::optional<std::string> bytes = read_available(input_);
  is_open_ = bytes.has_value();
  framing_.add(bytes.value_or(""));
  while (true) {
    try {
      const std::optional<std::string> text = framing_.next();
      if (!text) return;
      accept(*text);
    } catch (const Failure& failure) {
      refuse_damaged({}, failure.what());
    }
  }
}

void Connection::accept(const std::string& text) {
  const Json message = parse_message(text, kMostRequestParts);
  log("<-", message);
  const Fields fields(message);
  Request request{fields.need<std::int32_t>("seq"), fields.get<std::string>("command")};
  const Json* arguments = fields.find("arguments");
  // Lua writes an empty object as a list.
  const bool has_arguments = arguments != nullptr && *arguments != Json::array();
  if (fields.get<std::string>("type") != "request") return refuse_damaged(request, "'type' must be 'request'");
  if (has_arguments && !arguments->is_object()) return refuse_damaged(request, "'arguments' must be an object");
  if (has_arguments) request.arguments = *arguments;
  requests.push_back(std::move(request));
}

// An editor drops a response whose request it cannot tell, so the user is told too.
void Connection::refuse_damaged(const Request& request, const std::string& why) {
  refuse(request, why);
  print(std::format("warpsight: a message from the editor was refused: {}\n", why), "important");
}

void Connection::respond(const Request& request, Json body) {
  Json response = response_to(request, true);
  if (!body.is_null()) response["body"] = std::move(body);
  send(std::move(response));
}

void Connection::refuse(const Request& request, const std::string& why, const char* code) {
  Json response = response_to(request, false);
  response["message"] = code != nullptr ? code : why;
  Json& error = response["body"]["error"] = {{"id", 1}, {"format", why}};
  // Braces in a format would stand for variables.
  if (why.find('{') != std::string::npos) error.update({{"format", "{why}"}, {"variables", {{"why", why}}}});
  send(std::move(response));
}

void Connection::event(const char* name, Json body) {
  send({{"type", "event"}, {"event", name}, {"body", std::move(body)}});
}

void Connection::print(std::string_view text, const char* category) {
  if (!text.empty()) event("output", {{"category", category}, {"output", text}});
}

void Connection::send(Json message) {
  message["seq"] = ++last_seq_;
  log("->", message);
  try {
    write_all(output_, bytes_in(framed(message)), "to the editor");
  } catch (const Failure&) {
    is_open_ = false;
  }
}

void Connection::start_log(const std::string& path, const Request& first) {
  log_ = Descriptor(open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NONBLOCK, 0600));
  if (!log_) fail_errno("cannot write the logFile " + path);
  log("<-", message_of(first));
}

void Connection::log(std::string_view direction, const Json& message) {
  if (!log_) return;
  try {
    const std::string line =
        std::format("{} {}\n", direction, message.dump(-1, ' ', true, Json::error_handler_t::replace));
    write_all(log_.get(), bytes_in(line), "the logFile");
  } catch (const Failure& failure) {
    log_ = {};
    print(std::format("warpsight: {}\n", failure.what()), "important");
  }
}

}  // namespace warpsight::dap
