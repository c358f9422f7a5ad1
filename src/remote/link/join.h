#pragma once

#include "remote/link/pairing_code.h"
#include "remote/link/pairings.h"

namespace warpsight::remote {

struct Joined {
  PairedHost host;
  bool reports_only = false;
};

// The client's half of pairing. The secret is sent only to the certificate that the code pins.
Joined join_monitor(const std::string& name, const Endpoint& monitor, const PairingCode& code);

}  // namespace warpsight::remote
