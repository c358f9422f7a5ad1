#include "agent/recorder/markers.h"

namespace warpsight::agent {
namespace {

constinit DriverFunction<Address*, unsigned> create_event("cuEventCreate");
constinit DriverFunction<Address, Address> record_event("cuEventRecord");
constinit DriverFunction<Address> query_event("cuEventQuery");
constinit DriverFunction<Address> destroy_event("cuEventDestroy_v2");
constinit DriverFunction<Address> push_context("cuCtxPushCurrent_v2");
constinit DriverFunction<Address*> pop_context("cuCtxPopCurrent_v2");
constinit DriverFunction<int*> exchange_capture_mode("cuThreadExchangeStreamCaptureMode");

// In any other mode, a query would ruin a capture that is under way on another stream or thread.
class RelaxedCaptureMode {
 public:
  RelaxedCaptureMode() { exchange_capture_mode(&mode_); }
  RelaxedCaptureMode(const RelaxedCaptureMode&) = delete;
  RelaxedCaptureMode& operator=(const RelaxedCaptureMode&) = delete;
  ~RelaxedCaptureMode() { exchange_capture_mode(&mode_); }

 private:
  int mode_ = 2;
};

Address new_event(Address context) {
  constexpr unsigned kNoTiming = 2;
  const RelaxedCaptureMode relaxed;
  Address event = 0;
  if (push_context(context) != kSuccess) return 0;
  const DriverResult result = create_event(&event, kNoTiming);
  pop_context(&context);
  return result == kSuccess ? event : 0;
}

}  // namespace

void find_marker_functions() {
  [](auto&... function) { (function.find(), ...); }(create_event, record_event, query_event, destroy_event,
                                                    push_context, pop_context, exchange_capture_mode);
}

bool Markers::add(Address stream, Address context, Progress progress, std::size_t capacity) {
  if (ring_ == nullptr) ring_ = static_cast<Marker*>(std::calloc(capacity_ = capacity, sizeof(Marker)));
  if (ring_ == nullptr || end_ - first_ == capacity_) return false;
  if (first_ == end_) first_ = end_ = 0;  // A stream that is often waited for then needs few events.
  Marker& marker = at(end_);
  if (marker.event == 0) marker.event = new_event(context);
  if (marker.event == 0 || record_event(marker.event, stream) != kSuccess) return false;
  marker.progress = progress;
  end_++;
  return true;
}

void Markers::drop_up_to(std::uint64_t finished_serial) {
  while (first_ < end_ && at(first_).progress.serial <= finished_serial) first_++;
}

Markers::State Markers::retire(Progress& finished) {
  if (first_ == end_) return State::kNonePending;
  const RelaxedCaptureMode relaxed;
  // They are reached in order. The oldest is asked first, as a waiting thread needs no more.
  for (std::uint64_t pending = end_, probe = first_; first_ < pending; probe = first_ + ((pending - first_) / 2)) {
    const DriverResult result = query_event(at(probe).event);
    if (result == kNotReady) {
      pending = probe;
    } else if (result == kSuccess) {
      finished = at(probe).progress;
      first_ = probe + 1;
    } else {
      return State::kFailed;
    }
  }
  return first_ == end_ ? State::kNonePending : State::kPending;
}

void Markers::destroy() {
  if (ring_ == nullptr) return;
  const RelaxedCaptureMode relaxed;
  for (std::size_t index = 0; index < capacity_; index++) {
    if (ring_[index].event != 0) destroy_event(ring_[index].event);
  }
  std::free(ring_);
  *this = {};
}

}  // namespace warpsight::agent
