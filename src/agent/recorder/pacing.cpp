#include "agent/recorder/pacing.h"

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <string_view>

#include "agent/attach/engine_session.h"
#include "agent/faults/fault_route.h"
#include "agent/protocol/environment.h"
#include "agent/recorder/hang_watch.h"
#include "agent/recorder/streams.h"
#include "agent/support/handle_map.h"
#include "agent/support/spin_lock.h"

namespace warpsight::agent {
namespace {

// Measured with driver 580: the queue has 1,022 places, and about 4 MB for arguments, of which a launch takes 1.6 KB
// more than its own. PyTorch's optimizers fitted fewer than that gives, hence a margin.
constexpr std::uint64_t kPlaces = 1024;
constexpr std::uint64_t kSparePlaces = 8;
constexpr std::uint32_t kBytesInPlace = 3300;
constexpr std::uint32_t kBytesOfLaunch = 1600;

// A program that went on filling its queue during an attach has blocked in the driver, with places to spare.
constexpr std::uint64_t kPlacesWhileRead = 128;

constexpr Milliseconds kUsualTimeout = 600'000;

constinit std::uint64_t limit = 0;
constinit Milliseconds timeout = 0;
constinit SpinLock events_lock;
constinit HandleMap<bool, 16384> timed_events;

}  // namespace

void choose_pacing() {
  const char* setting = std::getenv("CUDA_SCALE_LAUNCH_QUEUES");
  const std::string_view scale = setting != nullptr ? setting : "";
  const std::uint64_t quarters = scale == "0.25x"  ? 1
                                 : scale == "0.5x" ? 2
                                 : scale == "2x"   ? 8
                                 : scale == "4x"   ? 16
                                                   : 4;
  limit = ((kPlaces * quarters / 4) - kSparePlaces) * kPlace;
  timeout = milliseconds_in(protocol::kPacingVariable, kUsualTimeout);
}

std::uint64_t queue_limit() { return limit; }

Room room_for(std::uint64_t outstanding) {
  if (outstanding > limit) return Room::kNone;
  return outstanding > kPlacesWhileRead * kPlace && is_being_read() ? Room::kAfterReading : Room::kEnough;
}

std::uint32_t load_of_kernel(std::uint32_t argument_bytes) {
  return std::max(kPlace, (((argument_bytes + kBytesOfLaunch) * kPlace) / kBytesInPlace) + 1);
}

void note_event(Address event, unsigned flags) {
  constexpr unsigned kNoTiming = 2;
  const std::scoped_lock guard(events_lock);
  timed_events.erase(event);
  if ((flags & kNoTiming) == 0) timed_events.set(event, true);
}

bool is_timed_event(Address event) {
  const std::scoped_lock guard(events_lock);
  return timed_events.find(event) != nullptr;
}

// The GPU may be waiting for something that this thread does only after a launch for which there was still room. That
// cannot be known, so in the end the hang is reported, and the thread goes on.
bool keep_pacing(const DriverCall& call, std::uint32_t turn, Room room) {
  if (timeout == 0) return false;
  if (call.thread() != nullptr) call.thread()->is_paced = true;
  sleep_microseconds(turn < 200 ? 20 : 1000);
  if (room == Room::kAfterReading || coarse_now() - call.start() < timeout || is_held() || is_debugged()) return true;
  report_before_queue_fills(timeout);
  return false;
}

}  // namespace warpsight::agent
