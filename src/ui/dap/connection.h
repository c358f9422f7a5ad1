#pragma once

#include <deque>
#include <span>

#include "base/descriptor.h"
#include "ui/dap/framing.h"

namespace warpsight::dap {

struct Request {
  std::int32_t seq = 0;
  std::string command;
  Json arguments = Json::object();
};

// The line to the editor.
class Connection {
 public:
  Connection(int input, int output) : input_(input), output_(output) {}

  // A signal that asks us to end then counts as the editor going, so that the program is left in order.
  static void close_at_signals();
  // False once no more requests can come.
  bool is_open() const;

  // Waits for input here or on one of `others`, and adds the requests that have come. Damaged ones are answered.
  void take_in(std::chrono::milliseconds timeout, std::span<const int> others);
  std::deque<Request> requests;

  // These never fail.
  void respond(const Request& request, Json body);
  // `code` is one of the specification's short forms, for the failures that have one.
  void refuse(const Request& request, const std::string& why, const char* code = nullptr);
  void event(const char* name, Json body = Json::object());
  void print(std::string_view text, const char* category = "console");
  // Gives it the next number.
  void send(Json message);

  // Writes every message from `first` on to a file that only the user can read.
  void start_log(const std::string& path, const Request& first);

 private:
  void accept(const std::string& text);
  void refuse_damaged(const Request& request, const std::string& why);
  void log(std::string_view direction, const Json& message);

  int input_;
  int output_;
  bool is_open_ = true;
  std::int32_t last_seq_ = 0;
  Framing framing_{kLargestRequest};
  Descriptor log_;
};

Json message_of(const Request& request);

// What can be read at once; empty if that is nothing. Null at the end.
std::optional<std::string> read_available(int fd);

}  // namespace warpsight::dap
