#pragma once

#include <chrono>
#include <optional>
#include <vector>

#include "remote/link/endpoint.h"

namespace warpsight::remote {

// What this user keeps of pairings: one small file each, so that no change needs a lock. docs/remote.md has the format.

// The key and certificate, as PEM; made on first use. Fails if others may read it.
std::string own_identity();

struct PairedHost {
  std::string name;
  Endpoint endpoint;
  std::string fingerprint;
};

// Fails unless it can be typed after --host, and be a file's name.
void check_host_name(const std::string& name);
void remember_host(const PairedHost& host);
std::optional<PairedHost> find_host(const std::string& name);
std::vector<PairedHost> paired_hosts();
bool forget_host(const std::string& name);

constexpr std::size_t kShortFingerprint = 12;  // Enough to name a client in a list or a log.

struct PairedClient {
  std::string name;
  std::string fingerprint;
  bool reports_only = false;
  std::int64_t paired_at = 0;  // Seconds since 1970.
};

std::optional<PairedClient> find_client(const std::string& fingerprint);
std::vector<PairedClient> paired_clients();
void revoke_client(const PairedClient& client);

// `client_name` may be empty, and the client's own then stands.
void invite(std::string_view secret, const std::string& client_name, bool reports_only, std::chrono::milliseconds life);

// Uses the invitation up. Null if there is none, or it has expired.
std::optional<PairedClient> accept_invitation(std::string_view secret, const std::string& fingerprint,
                                              std::string_view client_name);

}  // namespace warpsight::remote
