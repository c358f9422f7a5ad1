#pragma once

#include <memory>
#include <string>

namespace warpsight::remote {

// A secure stream of bytes to another machine, seen as a plain socket.
class Link {
 public:
  virtual ~Link() = default;

  virtual int socket() const = 0;
  // Why the other side did not greet, once the socket has ended.
  virtual std::string why_no_greeting() = 0;
  // The user may have to type a password first.
  virtual bool may_ask_user() const = 0;
};

// `host` is the name of a paired monitor, or ssh://[USER@]NAME[:PORT][/PATH/TO/warpsight].
std::unique_ptr<Link> connect_to(const std::string& host);

// Fails, with the cause, unless `warpsight serve` is at the other end.
void await_greeting(Link& link, const std::string& host);

}  // namespace warpsight::remote
