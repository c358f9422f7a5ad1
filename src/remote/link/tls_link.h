#pragma once

#include "base/descriptor.h"
#include "remote/link/endpoint.h"
#include "remote/link/link.h"

namespace warpsight::remote {

// TLS 1.3, in which both sides show a certificate. A thread moves the bytes between it and the plain socket.
class TlsLink final : public Link {
 public:
  // Fails before it shows our own certificate unless the monitor's fingerprint starts with `pin`.
  TlsLink(const Endpoint& monitor, const std::string& pin);
  // The monitor's side. It takes any certificate, so the caller must look `peer_fingerprint` up.
  TlsLink(Descriptor connection, Deadline deadline);
  ~TlsLink() override;

  int socket() const override;
  std::string why_no_greeting() override;
  bool may_ask_user() const override { return false; }
  const std::string& peer_fingerprint() const;

 private:
  class Tunnel;
  std::unique_ptr<Tunnel> tunnel_;
};

struct Listener {
  Descriptor socket;
  Endpoint endpoint;  // With the port that was chosen for port 0.
};

Listener listen_on(const Endpoint& endpoint);

// The address of the other end of a TCP connection.
std::string peer_address(int connection);

}  // namespace warpsight::remote
