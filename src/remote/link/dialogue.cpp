#include "remote/link/dialogue.h"

#include <algorithm>
#include <array>

#include "base/places.h"
#include "remote/link/messages.h"

namespace warpsight::remote {

std::string_view own_release() { return WARPSIGHT_VERSION; }

std::string hello_body() {
  return joined_fields(std::array{std::to_string(kRemoteProtocol), std::string(own_release())});
}

std::string check_hello(std::string_view body, std::string_view other_side) {
  const std::vector<std::string> fields = fields_of(body, 2);
  if (const std::int64_t protocol = number_field(fields[0]); protocol != kRemoteProtocol) {
    fail("{} has warpsight {} (remote protocol {}), and {} has {} (protocol {}); install the same version on both",
         other_side, fields[1], protocol, host_name(), own_release(), kRemoteProtocol);
  }
  return fields[1];
}

bool only_reads(std::string_view command) {
  constexpr std::array<std::string_view, 4> kCommands{"ps", "report", "doctor", "job-node"};
  return std::ranges::count(kCommands, command) > 0;
}

bool is_served(std::string_view command) {
  constexpr std::array<std::string_view, 7> kOthers{"snapshot", "attach", "debug",       "run",
                                                    "release",  "dap",    "sync-receive"};
  return only_reads(command) || std::ranges::count(kOthers, command) > 0;
}

}  // namespace warpsight::remote
