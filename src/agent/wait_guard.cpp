#include "agent/wait_guard.h"

#include <atomic>

#include "agent/dump_route.h"
#include "agent/engine_session.h"
#include "agent/fatal_pages.h"
#include "agent/hold.h"
#include "agent/system.h"

namespace warpsight::agent {
namespace {

constexpr Milliseconds kNoticePatience = 2'000;
constexpr Milliseconds kEnginePatience = 30'000;

// Fatal pages whose fault has reached the program, or turned out to be harmless.
constinit std::atomic<std::uint32_t> settled_pages = 0;

bool is_being_handled() { return is_dumping() || is_held(); }

}  // namespace

void wait_for_pending_fault() {
  const std::uint32_t pages = fatal_page_count();
  if (pages != settled_pages) {
    // An engine looks for faults before it detaches.
    wait_for(kEnginePatience, [] { return is_being_handled() || !has_engine(); });
    wait_for(kNoticePatience, [] { return is_being_handled() || context_error() != kSuccess; });
  }
  while (is_being_handled()) nap();  // Dumps and holds keep their own deadlines.
  settled_pages = pages;
}

DriverResult confirm_wait(DriverResult result) {
  if (is_kernel_error(result)) on_error_delivered();
  if (result != kSuccess) return result;
  if (fatal_page_count() == settled_pages.load(std::memory_order_relaxed) && !is_being_handled()) return kSuccess;
  wait_for_pending_fault();
  return context_error();
}

}  // namespace warpsight::agent
