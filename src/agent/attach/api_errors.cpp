#include "agent/attach/api_errors.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <string_view>

#include "agent/arch/instructions.h"
#include "agent/attach/engine_session.h"
#include "agent/intercept/driver.h"
#include "agent/recorder/kernels.h"
#include "agent/support/system.h"

namespace warpsight::agent {
namespace {

constinit std::atomic<bool> is_catching = false;
constinit std::atomic<bool> is_call_held = false;
constinit Mutex one_at_a_time;
constinit protocol::Text description{};

const char* reported(const char* variable) {
  const auto* text = static_cast<const char* const*>(driver_symbol(variable));
  return text != nullptr && *text != nullptr ? *text : "?";
}

void on_api_error() {
  if (!is_catching || is_probing_driver()) return;
  const std::string_view call = reported("cudbgReportedDriverApiErrorFuncNameAddr");
  if (call == "cudaGetLastError" || call == "cudaPeekAtLastError")
    return;  // These two calls only repeat an error that another call has caused.
  protocol::Text text{};
  std::snprintf(text.data(), text.size(), "%.*s returned %s (%u), in host thread %d", static_cast<int>(call.size()),
                call.data(), reported("cudbgReportedDriverApiErrorNameAddr"),
                read_driver_variable("cudbgReportedDriverApiErrorCode"), static_cast<int>(syscall(SYS_gettid)));
  wait_for_debugger_to_resume(text);
}

// Within reach of a jump.
std::uint8_t* map_page_near(std::uint8_t* address) {
  constexpr std::intptr_t kStep = 1 << 20;
  for (std::intptr_t distance = -arch::kJumpReach; distance < arch::kJumpReach; distance += kStep) {
    void* page = mmap(address + distance, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED) break;
    if (std::abs(static_cast<std::uint8_t*>(page) - address) <= arch::kJumpReach)
      return static_cast<std::uint8_t*>(page);
    munmap(page, 1);
  }
  return nullptr;
}

bool redirect_reports() {
  auto* function = static_cast<std::uint8_t*>(driver_symbol("cudbgReportDriverApiError"));
  const auto address = reinterpret_cast<std::uintptr_t>(function);
  if (function == nullptr || address % 8 != 0) return false;
  std::uint8_t* page = function - (address % getpagesize());
  std::uint8_t* stub = map_page_near(page);
  if (stub == nullptr) return false;
  arch::write_far_jump(stub, on_api_error);
  if (mprotect(stub, 1, PROT_READ | PROT_EXEC) != 0 || mprotect(page, 1, PROT_READ | PROT_WRITE | PROT_EXEC) != 0) {
    munmap(stub, 1);
    return false;
  }
  arch::write_near_jump(function, stub);
  mprotect(page, 1, PROT_READ | PROT_EXEC);
  return true;
}

}  // namespace

bool catch_api_errors(bool is_wanted) {
  static constinit bool is_redirected = false;
  if (is_wanted && !is_redirected) is_redirected = redirect_reports();
  if (is_wanted && !is_redirected) return false;
  constexpr std::uint32_t kSkipNotReady = 1;
  if (is_wanted) write_driver_variable("cudbgReportDriverApiErrorFlags", kSkipNotReady);
  is_catching = is_wanted;
  return true;
}

void wait_for_debugger_to_resume(const protocol::Text& why) {
  const std::scoped_lock lock(one_at_a_time);
  description = why;
  is_call_held = true;
  notify_debugger();
  while (is_call_held && is_debugged()) nap();
  is_call_held = false;
}

void let_failed_call_return() { is_call_held = false; }

void describe_api_error(protocol::Status& status) {
  if (is_call_held && is_debugged()) status.api_error = description;
}

void forget_api_errors_after_fork() { is_catching = false; }

}  // namespace warpsight::agent
