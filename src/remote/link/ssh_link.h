#pragma once

#include <sys/types.h>

#include "base/descriptor.h"
#include "base/subprocess.h"
#include "remote/link/link.h"

namespace warpsight::remote {

constexpr std::string_view kSshScheme = "ssh://";

// Runs `warpsight serve` through the user's own ssh, with its keys and settings.
class SshLink final : public Link {
 public:
  explicit SshLink(std::string host);
  ~SshLink() override;

  int socket() const override { return socket_.get(); }
  std::string why_no_greeting() override;
  bool may_ask_user() const override { return true; }

 private:
  std::string host_;
  Descriptor socket_;
  std::optional<Subprocess> ssh_;
};

}  // namespace warpsight::remote
