#include "engine/driver/debugger_api.h"

#include <dlfcn.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <array>

#include "base/failure.h"
#include "base/log.h"
#include "engine/driver/api_trace.h"
#include "os/process/machine.h"

namespace warpsight {
namespace {

template <typename Wanted>
Wanted required(std::variant<Wanted, Obstacle> found) {
  if (const auto* obstacle = std::get_if<Obstacle>(&found)) throw Failure(obstacle->text());
  return std::get<Wanted>(std::move(found));
}

}  // namespace

DebuggerApi::DebuggerApi() {
  const Driver driver = required(load_driver());
  required(load_debugger_library(driver));
  library_ = driver.library;
  driver_revision_ = driver.api_revision;
  std::uint32_t major = driver.api_major;
  std::uint32_t minor = driver.api_minor;
  write_log(LogLevel::kInfo, "{} has Debugger API {}.{}.{}", driver.path.string(), major, minor, driver_revision_);
  revision_ = driver_revision_;
  if (revision_ > CUDBG_API_VERSION_REVISION) {
    major = CUDBG_API_VERSION_MAJOR;
    minor = CUDBG_API_VERSION_MINOR;
    revision_ = CUDBG_API_VERSION_REVISION;
  }
  *static_cast<std::uint32_t*>(symbol("cudbgApiClientPid")) = getpid();
  *static_cast<std::uint32_t*>(symbol("cudbgApiClientRevision")) = revision_;
  *static_cast<std::uint32_t*>(symbol("cudbgSessionId")) = 0;
  check(reinterpret_cast<decltype(&cudbgGetAPI)>(symbol("cudbgGetAPI"))(major, minor, revision_, &table_),
        "open the Debugger API");
  if (is_logged(LogLevel::kTrace)) table_ = traced(table_);
}

void* DebuggerApi::symbol(const char* name) const {
  void* address = dlsym(library_, name);
  if (address == nullptr) fail("this libcuda has no Debugger API ({} is missing); is it the toolkit's stub?", name);
  return address;
}

int DebuggerApi::wakeup_descriptor() {
  static const int descriptor = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
  return descriptor;
}

void DebuggerApi::initialize(bool is_late) {
  const auto wake = [](CUDBGEventCallbackData41*) { eventfd_write(wakeup_descriptor(), 1); };
  // Events begin with initialize, and are dropped until there is a callback. Other drivers may take it only afterwards.
  table_->setNotifyNewEventCallback41(wake);
  check(table_->initialize(), "start the Debugger API");
  check(table_->setNotifyNewEventCallback41(wake), "ask for the driver's events");
  if (is_late) check(table_->initializeAttachStub(), "attach");
}

void DebuggerApi::check(CUDBGResult result, std::string_view doing) const {
  if (result == CUDBG_SUCCESS) return;
  std::array<char, 512> detail{};
  std::uint32_t size = 0;
  if (table_ != nullptr && result != CUDBG_ERROR_UNINITIALIZED)
    table_->getErrorStringEx(detail.data(), detail.size() - 1, &size);
  const bool has_watchdog =
      result == CUDBG_ERROR_ALL_DEVICES_WATCHDOGGED || result == CUDBG_ERROR_SOME_DEVICES_WATCHDOGGED;
  fail("the driver could not {}: {}{}{}{}", doing, cudbgGetErrorString(result), detail.front() != 0 ? ", " : "",
       detail.data(), has_watchdog ? "; " + watchdog_obstacle("the GPU").text() : "");
}

}  // namespace warpsight
