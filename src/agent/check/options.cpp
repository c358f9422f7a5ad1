#include "agent/check/options.h"

#include <cstdlib>

#include "agent/support/choices.h"
#include "agent/support/system.h"

namespace warpsight::agent {

std::uint32_t wanted_checks() {
  if (!is_set(protocol::kCheckVariable)) return 0;
  std::uint32_t checks = 0;
  any_piece(std::getenv(protocol::kCheckVariable), ',', [&checks](std::string_view piece) {
    static constinit std::atomic<bool> has_complained = false;
    if (const protocol::CheckName* known = protocol::check_named(piece)) {
      checks |= known->checks;
    } else if (!has_complained.exchange(true)) {
      say("%s has '%.*s', which is not memory, memory=before, leaks, nan or inf; it is ignored.",
          protocol::kCheckVariable, static_cast<int>(piece.size()), piece.data());
    }
    return false;
  });
  return checks;
}

}  // namespace warpsight::agent
