#include "agent/driver_call.h"

#include <sys/syscall.h>

#include <algorithm>
#include <ctime>
#include <tuple>

namespace warpsight::agent {
namespace {

constexpr auto kRelaxed = std::memory_order_relaxed;

// Each in cache lines of its own.
struct alignas(64) Place {
  CallingThread thread;
};
constinit std::array<Place, 1024> places;
constinit pthread_key_t key = 0;
constinit std::atomic<bool> has_key = false;
constinit std::atomic<std::size_t> places_used = 0;
[[gnu::tls_model("initial-exec")]] constinit thread_local CallingThread* this_thread = nullptr;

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

void start_noting_threads() {
  const auto release = [](void* thread) {
    this_thread = nullptr;
    static_cast<CallingThread*>(thread)->is_queueing = false;
    static_cast<CallingThread*>(thread)->call = nullptr;
    static_cast<CallingThread*>(thread)->id = 0;
  };
  if (!has_key) has_key = pthread_key_create(&key, release) == 0;
}

const CallingThread* calling_thread(pid_t id) {
  const auto* found = std::ranges::find_if(places, [id](const Place& place) { return place.thread.id == id; });
  return found != places.end() ? &found->thread : nullptr;
}

bool is_any_thread_queueing(Milliseconds for_at_least) {
  return std::any_of(places.begin(), places.begin() + places_used, [for_at_least](const Place& place) {
    return place.thread.is_queueing && coarse_now() - place.thread.call_start >= for_at_least;
  });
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

pid_t DriverCall::thread_id() const { return thread_ != nullptr ? thread_->id.load(kRelaxed) : own_id(); }

}  // namespace warpsight::agent
