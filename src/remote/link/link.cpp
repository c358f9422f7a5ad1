#include "remote/link/link.h"

#include <poll.h>
#include <unistd.h>

#include "base/failure.h"
#include "base/text.h"
#include "remote/link/dialogue.h"
#include "remote/link/pairings.h"
#include "remote/link/ssh_link.h"
#include "remote/link/tls_link.h"

namespace warpsight::remote {

std::unique_ptr<Link> connect_to(const std::string& host) {
  if (host.starts_with(kSshScheme)) return std::make_unique<SshLink>(host);
  if (const std::optional<PairedHost> paired = find_host(host))
    return std::make_unique<TlsLink>(paired->endpoint, paired->fingerprint);
  std::string others;
  for (const PairedHost& one : paired_hosts()) others += (others.empty() ? " (those paired are " : ", ") + one.name;
  fail("no host '{0}' is paired{1}: run 'warpsight monitor' and 'warpsight pair' there, or use --host ssh://{0}", host,
       others.empty() ? "" : others + ")");
}

void await_greeting(Link& link, const std::string& host) {
  constexpr std::size_t kMostJunk = 64 << 10;
  const Deadline deadline = link.may_ask_user() ? Deadline::max() : Clock::now() + kHandshakeTimeout;
  const std::string wanted = std::string(kGreeting) + "\n";
  // A byte at a time, so as to take nothing that follows.
  for (std::string heard; !heard.ends_with(wanted);) {
    if (heard.size() > kMostJunk)
      fail("{} sent {} of something else; keep its login scripts quiet", host, size_text(kMostJunk));
    if (!wait_until_ready(link.socket(), POLLIN, deadline))
      fail("{} did not answer in {} s", host, kHandshakeTimeout.count());
    char letter = 0;
    if (read(link.socket(), &letter, 1) != 1) fail("{}", link.why_no_greeting());
    heard += letter;
  }
}

}  // namespace warpsight::remote
