#include "agent/check/budget.h"

#include <unistd.h>

#include "agent/protocol/checks.h"
#include "agent/support/system.h"

namespace warpsight::agent {

void Budget::open(std::uint64_t total) {
  if (is_open()) return;
  const long chosen = number_in_variable(protocol::kCheckBudgetVariable, 1L << 30, "a number of MiB");
  total_ = total;
  limit_ = chosen >= 0 ? static_cast<std::uint64_t>(chosen) << 20 : total / 3;
  draws_ = protocol::mixed(getpid(), now());
}

bool Budget::admits(std::uint64_t cost) {
  const std::uint64_t wanted = taken_by_live_blocks + cost;
  if (wanted > limit_) return false;
  return wanted <= limit_ / 2 ||
         protocol::mixed(protocol::mixed(0, ++draws_), 0) % ((limit_ / 2) + 1) <= limit_ - wanted;
}

}  // namespace warpsight::agent
