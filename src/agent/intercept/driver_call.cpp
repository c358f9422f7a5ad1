#include "agent/intercept/driver_call.h"

#include <sys/syscall.h>

#include <algorithm>
#include <ctime>
#include <tuple>

#include "agent/attach/call_gate.h"

namespace warpsight::agent {
namespace {

constexpr auto kRelaxed = std::memory_order_relaxed;

// A thread's record has cache lines of its own, as every launch writes it.
struct alignas(64) Place {
  CallingThread thread;
};
constinit std::array<Place, 1024> places;
constinit pthread_key_t key = 0;
constinit std::atomic<bool> has_key = false;
constinit std::atomic<std::size_t> places_used = 0;

std::span<const Place> used_places() { return std::span(places).first(places_used); }

pid_t own_id() { return static_cast<pid_t>(syscall(SYS_gettid)); }

OwnMemory own_stack() {
  pthread_attr_t attributes;
  void* low = nullptr;
  std::size_t size = 0;
  if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
    pthread_attr_getstack(&attributes, &low, &size);
    pthread_attr_destroy(&attributes);
  }
  return {address_of(low), address_of(low) + size};
}

[[gnu::cold, gnu::noinline]] CallingThread* take_place() {
  if (!has_key) return nullptr;
  const pid_t id = own_id();
  for (std::size_t index = 0; index < places.size(); index++) {
    CallingThread& thread = places[index].thread;
    if (pid_t none = 0; thread.id != 0 || !thread.id.compare_exchange_strong(none, id)) continue;
    thread.stack = own_stack();
    thread.index = index;
    for (std::size_t used = places_used; used <= index;) places_used.compare_exchange_weak(used, index + 1);
    pthread_setspecific(key, &thread);
    return this_thread = &thread;
  }
  return nullptr;
}

}  // namespace

Milliseconds coarse_now() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  return (time.tv_sec * 1000) + (time.tv_nsec / 1'000'000);
}

void start_noting_threads(void (*on_end)(CallingThread&)) {
  static constinit void (*tell)(CallingThread&) = nullptr;
  tell = on_end;
  const auto release = [](void* place) {
    auto& thread = *static_cast<CallingThread*>(place);
    tell(thread);
    this_thread = nullptr;
    thread.queueing_on = 0;
    thread.gated_since = 0;
    thread.call = nullptr;
    thread.id = 0;
  };
  if (!has_key) has_key = pthread_key_create(&key, release) == 0;
}

const CallingThread* calling_thread(pid_t id) {
  const auto* found = std::ranges::find_if(places, [id](const Place& place) { return place.thread.id == id; });
  return found != places.end() ? &found->thread : nullptr;
}

bool is_any_thread_queueing(std::uint32_t stream_number, Milliseconds for_at_least) {
  return std::ranges::any_of(used_places(), [=](const Place& place) {
    const std::uint32_t number = place.thread.queueing_on;
    return number != 0 && (stream_number == 0 || number == stream_number) &&
           coarse_now() - place.thread.call_start >= for_at_least;
  });
}

bool is_any_thread_gated_since(Milliseconds time) {
  return std::ranges::any_of(used_places(), [time](const Place& place) { return place.thread.gated_since >= time; });
}

std::optional<Milliseconds> oldest_call_start() {
  std::optional<Milliseconds> oldest;
  for (const Place& place : used_places()) {
    const Milliseconds start = place.thread.call_start;
    if (place.thread.call != nullptr) oldest = std::min(start, oldest.value_or(start));
  }
  return oldest;
}

std::uint64_t unbooked_launches() {
  std::uint64_t count = 0;
  for (const Place& place : used_places()) count += place.thread.tally.unbooked;
  return count;
}

DriverCall::DriverCall(const char* name, void* function, const Arguments& arguments, Address frame)
    : function_(function),
      arguments_(arguments),
      frame_(frame),
      start_(coarse_now()),
      thread_(this_thread != nullptr ? this_thread : take_place()),
      is_outermost_(thread_ != nullptr && thread_->call.load(kRelaxed) == nullptr) {
  if (!is_outermost_) return;
  thread_->calls.store(thread_->calls.load(kRelaxed) + 1, kRelaxed);
  thread_->frame.store(frame, kRelaxed);
  thread_->call_start.store(start_, kRelaxed);
  thread_->call.store(name, std::memory_order_release);
}

DriverCall::~DriverCall() {
  if (is_outermost_) thread_->call.store(nullptr, std::memory_order_release);
}

DriverResult DriverCall::forward(void* function, const Arguments& arguments) {
  return std::apply(
      [function](auto... word) { return reinterpret_cast<DriverResult (*)(decltype(word)...)>(function)(word...); },
      arguments);
}

DriverResult DriverCall::forward() const {
  const GatedCall gated(thread_, entry_);
  return forward_ungated();
}

pid_t DriverCall::thread_id() const { return thread_ != nullptr ? thread_->id.load(kRelaxed) : own_id(); }

}  // namespace warpsight::agent
