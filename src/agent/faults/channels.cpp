#include "agent/faults/channels.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>

#include "agent/faults/driver_objects.h"
#include "agent/support/log.h"

namespace warpsight::agent {
namespace {

namespace rm = protocol::kernel_driver;

bool has_warp_error_in(const DriverObject& debugger) {
  const DriverObject* compute = find_driver_object(debugger.client, debugger.compute);
  if (compute == nullptr) return false;
  rm::ErrorStates errors{.channel = compute->parent, .count = 0, .states{}, .page_fault{}, .first = 0};
  for (; errors.first < debugger.multiprocessors; errors.first += errors.count) {
    errors.count = std::min<std::uint32_t>(errors.states.size(), debugger.multiprocessors - errors.first);
    if (!debugger.control(rm::kReadErrorStates, errors)) return false;
    if (std::ranges::any_of(errors.states, [](const auto& one) { return one.warp_error != 0; })) return true;
  }
  return false;
}

}  // namespace

void adopt_channels(void* context, std::uint32_t multiprocessors) {
  const auto thread = static_cast<pid_t>(syscall(SYS_gettid));
  const std::scoped_lock lock(objects_mutex);
  for (DriverObject& object : driver_objects()) {
    if (object.maker != thread || object.context != nullptr) continue;
    object.context = context;
    object.multiprocessors = multiprocessors;
  }
}

bool has_warp_error() {
  const std::scoped_lock lock(objects_mutex);
  const bool has_error = std::ranges::any_of(driver_objects(), [](const DriverObject& object) {
    return object.is_live_debugger() && has_warp_error_in(object);
  });
  write_log(LogLevel::kDebug, "the kernel driver has announced %s", has_error ? "a fault" : "a stop");
  return has_error;
}

void restore_error_barriers() {
  const std::scoped_lock lock(objects_mutex);
  const auto count = std::ranges::count_if(driver_objects(), [](const DriverObject& object) {
    std::uint32_t on = 1;
    return object.is_live_debugger() && object.control(rm::kSetErrorBarrier, on);
  });
  write_log(LogLevel::kInfo, "error barriers restored: %td", count);
}

bool mark_faulted_channels_of_this_thread() {
  const std::scoped_lock lock(objects_mutex);
  const rm::Handle debugger = debugger_object_of_this_thread();
  const auto asked = std::ranges::find(driver_objects(), debugger, &DriverObject::handle);
  if (debugger == 0 || asked == driver_objects().end()) return true;
  mark_faulted_channels(asked->context);
  return !asked->is_stopped;
}

void mark_faulted_channels(void* context) {
  const std::scoped_lock lock(objects_mutex);
  for (DriverObject& object : driver_objects()) object.has_faulted |= object.context == context && !object.is_stopped;
}

void unmark_faulted_channels() {
  const std::scoped_lock lock(objects_mutex);
  for (DriverObject& object : driver_objects()) object.has_faulted = false;
}

bool stop_faulted_channels() {
  const std::scoped_lock lock(objects_mutex);
  if (std::ranges::none_of(driver_objects(), &DriverObject::is_live_channel)) search_for_driver_objects();
  const bool is_known =
      std::ranges::any_of(driver_objects(), [](auto& one) { return one.is_live_channel() && one.has_faulted; });
  int count = 0;
  for (DriverObject& object : driver_objects()) {
    if (object.handle == 0 || object.is_stopped || (is_known && !object.has_faulted)) continue;
    object.is_stopped = true;
    object.has_faulted = false;
    rm::StopChannel at_once{1};
    if (object.is_channel() && object.control(rm::kStopChannel, at_once)) count++;
  }
  write_log(LogLevel::kInfo, "stopped %d channels of %s", count, is_known ? "the faulted context" : "all contexts");
  return count > 0;
}

}  // namespace warpsight::agent
