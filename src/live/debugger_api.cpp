#include "live/debugger_api.h"

#include <dlfcn.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <array>

#include "base/failure.h"

namespace warpsight {
namespace {

// The table of an older driver ends early, so nothing newer than this may be called.
constexpr std::pair<std::uint32_t, std::uint32_t> kOldestApi{12, 8};

}  // namespace

DebuggerApi::DebuggerApi() : library_(dlopen("libcuda.so.1", RTLD_NOW)) {
  if (library_ == nullptr)
    fail("cannot load the CUDA driver ({}); give warpsight the program's LD_LIBRARY_PATH", dlerror());
  std::uint32_t major = 0;
  std::uint32_t minor = 0;
  check(
      reinterpret_cast<decltype(&cudbgGetAPIVersion)>(symbol("cudbgGetAPIVersion"))(&major, &minor, &driver_revision_),
      "ask for the Debugger API's version");
  if (std::pair(major, minor) < kOldestApi) {
    fail("the driver has Debugger API {}.{}, and {}.{} is the oldest that works: update the driver", major, minor,
         kOldestApi.first, kOldestApi.second);
  }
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
        "open the Debugger API, which needs the driver's libcudadebugger.so.1");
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
  check(table_->initialize(), "start the Debugger API");
  check(table_->setNotifyNewEventCallback41([](CUDBGEventCallbackData41*) { eventfd_write(wakeup_descriptor(), 1); }),
        "ask for the driver's events");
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
       detail.data(),
       has_watchdog ? "; a GPU that drives a display cannot be stopped, so choose another with CUDA_VISIBLE_DEVICES"
                    : "");
}

}  // namespace warpsight
