#include "remote/monitor/control_socket.h"

#include <poll.h>

#include "agent/protocol/socket_address.h"
#include "base/failure.h"

namespace warpsight::monitor {
namespace {

constexpr std::chrono::seconds kCallTimeout{2};

Descriptor new_socket() { return Descriptor(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)); }

// Anybody can take an abstract name, so the owner is checked.
Descriptor call_own_monitor() {
  Descriptor caller = new_socket();
  const protocol::SocketAddress address = protocol::monitor_address(geteuid());
  const bool is_ours =
      connect(caller.get(), address.get(), address.length) == 0 && protocol::peer_of(caller.get()).uid == geteuid();
  return is_ours ? std::move(caller) : Descriptor();
}

void send_json(const Descriptor& socket, const Json& json) {
  const std::string text = json_text(json);
  send(socket.get(), text.data(), text.size(), MSG_NOSIGNAL);
}

// Not an object if nothing came.
Json receive_json(const Descriptor& socket, Deadline deadline) {
  std::string text(64 << 10, '\0');
  if (!socket || !wait_until_ready(socket.get(), POLLIN, deadline)) return {};
  text.resize(std::max<ssize_t>(recv(socket.get(), text.data(), text.size(), 0), 0));
  return Json::parse(text, nullptr, false);
}

}  // namespace

std::optional<Whereabouts> ask_whereabouts() {
  const Descriptor call = call_own_monitor();
  send_json(call, {{"ask", "whereabouts"}});
  const Json answer = receive_json(call, Clock::now() + kCallTimeout);
  if (!answer.contains("listen")) return std::nullopt;
  return Whereabouts{answer.at("pid"), answer.at("listen"), answer.at("page").get<std::optional<std::string>>()};
}

void announce(const Report& report) {
  if (const Descriptor call = call_own_monitor()) send_json(call, {{"notice", Notice::of(report).json()}});
}

ControlSocket::ControlSocket() : socket_(new_socket()) {
  const protocol::SocketAddress address = protocol::monitor_address(geteuid());
  if (bind(socket_.get(), address.get(), address.length) == 0 && listen(socket_.get(), SOMAXCONN) == 0) return;
  const std::string why = error_text(errno);
  const std::optional<Whereabouts> other = ask_whereabouts();
  if (!other)
    fail("cannot take the monitor's local socket: {}; 'ss -xlp | grep warpsight/monitor' shows who has it", why);
  fail("your monitor already runs, as process {} on {}{}", other->pid, other->listen,
       other->page ? "; its page is " + *other->page : "");
}

std::optional<Notice> ControlSocket::answer(const Whereabouts& whereabouts) const {
  const Descriptor call(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (!call || protocol::peer_of(call.get()).uid != geteuid()) return std::nullopt;
  const Json said = receive_json(call, Clock::now() + kCallTimeout);
  if (said.contains("ask"))
    send_json(call, {{"pid", whereabouts.pid}, {"listen", whereabouts.listen}, {"page", whereabouts.page}});
  try {
    return said.contains("notice") ? std::optional(Notice::from_json(said.at("notice"))) : std::nullopt;
  } catch (const Json::exception&) {
    return std::nullopt;  // The page still shows the hold, with the reason that its agent gives.
  }
}

}  // namespace warpsight::monitor
