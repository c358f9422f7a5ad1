#include "remote/link/join.h"

#include <pwd.h>
#include <unistd.h>

#include <csignal>

#include "base/places.h"
#include "remote/link/crypto.h"
#include "remote/link/dialogue.h"
#include "remote/link/messages.h"
#include "remote/link/tls_link.h"

namespace warpsight::remote {

Joined join_monitor(const std::string& name, const Endpoint& monitor, const PairingCode& code) {
  check_host_name(name);
  std::signal(SIGPIPE, SIG_IGN);
  TlsLink link(monitor, hex_of(code.pin));
  await_greeting(link, monitor.text());
  const passwd* user = getpwuid(geteuid());
  const std::string own_name = (user != nullptr ? user->pw_name : std::to_string(geteuid())) + "@" + host_name();
  send_message(link.socket(), kind::kPair, joined_fields(std::array{hex_of(code.secret), own_name}));
  const std::optional<Message> answer = MessageReader(link.socket()).next(Clock::now() + kHandshakeTimeout);
  if (!answer) fail("{}", link.why_no_greeting());
  if (answer->kind != kind::kPair) fail("{}: {}", monitor.text(), answer->body);
  Joined joined{PairedHost{name, monitor, link.peer_fingerprint()},
                fields_of(answer->body, 1).front() == trait::kReportsOnly};
  remember_host(joined.host);
  return joined;
}

}  // namespace warpsight::remote
