#include "agent/recorder/streams.h"

#include <mutex>

#include "agent/attach/exit_guard.h"
#include "agent/intercept/contexts.h"
#include "agent/recorder/graphs.h"
#include "agent/recorder/markers.h"
#include "agent/recorder/pacing.h"
#include "agent/recorder/recording.h"
#include "agent/support/spin_lock.h"

namespace warpsight::agent {

struct Stream {
  // Under `lock`, which is never held during a driver call.
  struct State {
    std::uint32_t number = 0;  // 0 for a free place.
    Address handle = 0;        // 0 once it has been destroyed, or its thread has ended.
    Address context = 0;
    pid_t thread = 0;
    int device = 0;
    Progress submitted;
    Progress finished;
    std::uint64_t marked_serial = 0;
    std::uint64_t unfinished_serial = 0;
    std::uint64_t launches = 0;
    std::uint32_t unmarked_load = 0;
    bool is_blocking = false;
    bool has_failed = false;
    bool is_far_ahead = false;  // The GPU has much to do, so that markers cost the program nothing.
    bool is_busy = false;       // A query has just found work after the last marker.
    bool is_stalled = false;
    bool is_unpaced = false;  // Pacing has given up on the stream, until it next makes progress.
  } state;

  // Taken first. Its holder may be blocked in the driver, so only those who destroy the stream wait for it.
  SpinLock marker_lock;
  Markers markers;
};

namespace {

constinit DriverFunction<Address*> get_current_context("cuCtxGetCurrent");
constinit DriverFunction<Address, Address*> get_stream_context("cuStreamGetCtx");
constinit DriverFunction<Address, unsigned*> get_stream_flags("cuStreamGetFlags");
constinit DriverFunction<int*> get_device("cuCtxGetDevice");
constinit DriverFunction<Address> set_current_context("cuCtxSetCurrent");
constinit DriverFunction<Address> query_stream("cuStreamQuery");

// How many launches a thread may count by itself before it adds them to the stream's state.
constexpr std::uint32_t kMostUnbooked = 31;
// How many markers a full queue holds, unless every launch has one.
constexpr std::uint32_t kMostSparseMarkers = 16;

constinit SpinLock lock;
constinit std::array<Stream, 512> all_streams;
constinit std::atomic<std::size_t> places_used = 0;
constinit std::uint32_t stream_count = 0;
constinit std::atomic<std::uint64_t> last_serial = 0;  // Written under `lock`.
constinit std::uint64_t synchronised_serial = 0;
constinit std::uint64_t launch_count = 0;
constinit std::uint64_t progress_count = 0;
constinit Milliseconds last_queued = 0;
constinit bool has_overflowed = false;
constinit Detail detail = Detail::kPacing;
constinit std::atomic<int> ending_contexts_with_work = 0;
constinit std::atomic<bool> is_refreshing = false;

std::uint64_t next_serial() {
  last_serial.store(latest_serial() + 1, std::memory_order_relaxed);
  return latest_serial();
}

std::span<Stream> streams() { return std::span(all_streams).first(places_used); }

// The default streams are one for each context, or for each context and thread.
struct Name {
  Address handle;
  Address context;
  pid_t thread;

  Name(const DriverCall& call, Address stream) : Name(stream, stream == kPerThreadStream ? call.thread_id() : 0) {}

  explicit Name(Address stream, pid_t owner = 0)
      : handle(stream),
        context(stream > kPerThreadStream   ? 0
                : only_context() != nullptr ? address_of(only_context())
                                            : current_context()),
        thread(owner) {}

  Stream* find() const {
    for (Stream& stream : streams()) {
      const Stream::State& state = stream.state;
      if (state.handle == handle && state.thread == thread && (context == 0 || state.context == context))
        return &stream;
    }
    return nullptr;
  }
};

void free_finished_orphans();

// With `lock` held before and after.
[[gnu::cold, gnu::noinline]] Stream* add_stream(const Name& name) {
  lock.unlock();
  free_finished_orphans();
  Address context = name.context;
  if (context == 0) get_stream_context(name.handle, &context);
  int device = -1;
  if (context != 0 && context == current_context()) get_device(&device);
  constexpr unsigned kNonBlocking = 1;
  unsigned flags = 0;
  if (name.handle > kPerThreadStream) get_stream_flags(name.handle, &flags);
  lock.lock();
  if (Stream* known = name.find(); known != nullptr || context == 0) return known;
  auto* free = std::ranges::find(all_streams, 0U, [](const Stream& stream) { return stream.state.number; });
  has_overflowed |= free == all_streams.end();
  if (free == all_streams.end()) return nullptr;
  places_used = std::max<std::size_t>(places_used, free - all_streams.begin() + 1);
  free->state = {++stream_count, name.handle, context, name.thread, device, {}, {}};
  free->state.is_blocking = (flags & kNonBlocking) == 0;
  return free;
}

Stream* find_or_add(const Name& name) {
  Stream* known = name.find();
  return known != nullptr ? known : add_stream(name);
}

void advance(Stream::State& state, Progress reached) {
  if (reached.serial <= state.finished.serial) return;
  state.finished = {reached.serial, std::max(reached.load, state.finished.load)};
  state.is_unpaced = state.is_busy = state.is_stalled = false;
  progress_count++;
}

void settle(Stream::State& state, std::uint64_t serial) {
  if (state.submitted.serial > serial) return advance(state, {serial, 0});
  advance(state, state.submitted);
  state.unmarked_load = 0;
  state.is_far_ahead = false;
}

std::uint64_t outstanding_load(const Stream::State& state) {
  return state.submitted.load - std::min(state.submitted.load, state.finished.load);
}

std::uint64_t marker_spacing(const Stream::State& state) {
  if (detail == Detail::kEveryLaunch || (are_streams_watched && state.marked_serial <= state.finished.serial))
    return kPlace;
  return queue_limit() / (detail == Detail::kRecorder || state.is_far_ahead ? kMostSparseMarkers : 4);
}

void book(Stream::State& state, std::uint32_t load, std::uint32_t launches) {
  state.submitted = {latest_serial(), state.submitted.load + load};
  state.launches += launches;
  state.unmarked_load += load;
}

// With `lock` held.
void book_tally(CallingThread* thread) {
  if (thread == nullptr) return;
  LaunchTally& tally = thread->tally;
  const std::uint32_t count = tally.unbooked.load(std::memory_order_relaxed);
  tally.allowed = 0;
  if (count == 0) return;
  tally.unbooked.store(0, std::memory_order_relaxed);
  launch_count += count;
  next_serial();
  for (Stream& stream : streams()) {
    if (stream.state.number == tally.stream_number) return book(stream.state, count * kPlace, count);
  }
}

// False if another thread has the markers.
bool ask_driver(Stream& stream) {
  if (!stream.marker_lock.try_lock()) return false;
  const std::scoped_lock marker_guard(std::adopt_lock, stream.marker_lock);
  Progress reached;
  const Markers::State state = stream.markers.retire(reached);
  const std::scoped_lock guard(lock);
  advance(stream.state, reached);
  stream.state.has_failed |= state == Markers::State::kFailed;
  stream.state.unfinished_serial = state == Markers::State::kPending ? stream.markers.oldest_serial() : 0;
  return true;
}

bool has_pending_marker(const Stream::State& state) {
  return !state.has_failed && state.marked_serial > state.finished.serial;
}

bool has_unmarked_work(const Stream::State& state) {
  return state.submitted.serial > std::max(state.finished.serial, state.marked_serial);
}

// A launch waits for room only if a marker is queued, as nothing else can show progress.
Room room_in(const Stream::State& state, std::uint32_t load) {
  if (!has_pending_marker(state) || state.is_unpaced) return Room::kEnough;
  return room_for(outstanding_load(state) + load);
}

[[gnu::noinline]] void wait_for_room(const DriverCall& call, Stream& stream, std::uint32_t load) {
  const bool has_room = pace(call, [&] {
    ask_driver(stream);
    const std::scoped_lock guard(lock);
    return room_in(stream.state, load);
  });
  call.note_delay();
  const std::scoped_lock guard(lock);
  stream.state.is_unpaced = !has_room;
}

[[gnu::noinline]] void add_marker(Stream& stream, std::uint32_t number) {
  lock.lock();
  const bool wants_news = stream.state.is_unpaced || (detail == Detail::kPacing && has_pending_marker(stream.state));
  lock.unlock();
  if (wants_news) ask_driver(stream);
  // The holder is usually a query, which is over in microseconds, but it may be blocked in the driver.
  constexpr int kMostTries = 20;
  for (int tries = 0; !stream.marker_lock.try_lock(); sleep_microseconds(20)) {
    if (++tries == kMostTries) return;
  }
  const std::scoped_lock marker_guard(std::adopt_lock, stream.marker_lock);
  lock.lock();
  const Stream::State state = stream.state;
  // Work that another thread is still queueing might come after the marker. That thread adds one when it is done.
  const bool is_overtaken = is_any_thread_queueing(number);
  lock.unlock();
  if (state.number != number || is_overtaken || state.has_failed) return;
  stream.markers.drop_up_to(state.finished.serial);
  const std::size_t capacity = (detail == Detail::kEveryLaunch ? queue_limit() / kPlace : kMostSparseMarkers) + 8;
  const bool was_added = stream.markers.add(state.handle, state.context, state.submitted, capacity);
  const std::scoped_lock guard(lock);
  stream.state.unmarked_load = 0;
  stream.state.is_far_ahead = outstanding_load(state) > queue_limit() / 2;
  if (was_added) stream.state.marked_serial = state.submitted.serial;
}

// With its marker lock held.
void free_place(Stream& stream) {
  stream.markers.destroy();
  const std::scoped_lock guard(lock);
  stream.state = {};
}

bool is_orphan(const Stream::State& state) { return state.number != 0 && state.handle == 0; }

void free_finished_orphans() {
  for (Stream& stream : streams()) {
    if (const std::scoped_lock guard(lock); !is_orphan(stream.state)) continue;
    if (!ask_driver(stream) || !stream.marker_lock.try_lock()) continue;
    const std::scoped_lock marker_guard(std::adopt_lock, stream.marker_lock);
    if (const std::scoped_lock guard(lock); !is_orphan(stream.state) || has_pending_marker(stream.state)) continue;
    free_place(stream);
  }
}

// Gives the stream a last marker, by which its work is followed when its handle can no longer be used.
void make_orphan(Stream& stream) {
  lock.lock();
  const Stream::State state = stream.state;
  lock.unlock();
  if (has_unmarked_work(state) && capturing_graph(state.handle) == 0) add_marker(stream, state.number);
  const std::scoped_lock marker_guard(stream.marker_lock);
  const std::scoped_lock guard(lock);
  if (stream.state.number == state.number) stream.state.handle = 0;
}

// For the work after the last marker. Another thread's own default stream cannot be named.
void query_unmarked_work(Stream& stream) {
  if (!stream.marker_lock.try_lock()) return;
  const std::scoped_lock marker_guard(std::adopt_lock, stream.marker_lock);
  struct Query {
    Stream::State state;
    DriverResult result;
  } query{};
  {
    const std::scoped_lock guard(lock);
    query.state = stream.state;
    const bool may_have_work = query.state.submitted.serial > query.state.finished.serial || unbooked_launches() > 0;
    if (!may_have_work || has_pending_marker(query.state) || query.state.has_failed || query.state.handle == 0 ||
        query.state.handle == kPerThreadStream || is_any_thread_queueing(query.state.number))
      return;
  }
  const auto ask = [](void* data) {
    auto& [state, result] = *static_cast<Query*>(data);
    set_current_context(state.context);
    result = query_stream(state.handle);
    set_current_context(0);
  };
  if (!while_not_capturing(ask, &query)) return;
  const std::scoped_lock guard(lock);
  if (query.result == kSuccess) settle(stream.state, query.state.submitted.serial);
  if (query.result == kSuccess) stream.state.is_stalled = false;
  stream.state.is_busy = query.result == kNotReady;
}

void refresh_progress() {
  for (Stream& stream : streams()) {
    while (!is_exiting() && !ask_driver(stream)) sleep_microseconds(50);
    if (!is_exiting()) query_unmarked_work(stream);
  }
  is_refreshing = false;
}

bool is_known_busy(const Stream::State& state) { return has_pending_marker(state) || state.is_busy; }

}  // namespace

void prepare_streams(Detail chosen) {
  set_current_context.find();
  query_stream.find();
  get_current_context.find();
  get_stream_context.find();
  get_stream_flags.find();
  get_device.find();
  find_marker_functions();
  detail = chosen;
}

void keep_streams_marked(bool is_wanted) { are_streams_watched = is_wanted; }

std::uint64_t latest_serial() { return last_serial.load(std::memory_order_relaxed); }

std::uint64_t finished_serial() {
  const std::scoped_lock guard(lock);
  std::uint64_t serial = has_overflowed ? synchronised_serial : latest_serial();
  for (const Stream& stream : streams()) {
    const Stream::State& state = stream.state;
    if (state.submitted.serial > state.finished.serial) serial = std::min(serial, state.finished.serial);
  }
  return serial;
}

std::uint64_t unfinished_serial_beside(Address context, std::span<const Address> handles) {
  const std::scoped_lock guard(lock);
  std::uint64_t serial = has_overflowed && latest_serial() > synchronised_serial ? latest_serial() : 0;
  for (const Stream& stream : streams()) {
    const Stream::State& state = stream.state;
    const bool is_left_out = state.context == context && std::ranges::count(handles, state.handle) > 0;
    if (!is_left_out && state.submitted.serial > state.finished.serial)
      serial = std::max(serial, state.submitted.serial);
  }
  return serial;
}

Address current_context() {
  Address context = 0;
  get_current_context(&context);
  return context;
}

QueuedWork::QueuedWork(const DriverCall& call, Address stream, std::uint32_t load, bool is_launch)
    : thread_(call.thread()), load_(load) {
  const Name name(call, stream);
  const std::scoped_lock guard(lock);
  book_tally(thread_);
  stream_ = find_or_add(name);
  if (stream_ != nullptr && room_in(stream_->state, load) != Room::kEnough) [[unlikely]] {
    lock.unlock();
    wait_for_room(call, *stream_, load);
    lock.lock();
    stream_ = find_or_add(name);
  }
  serial_ = next_serial();
  launch_number_ = launch_count;
  launch_count += is_launch ? 1 : 0;
  last_queued = call.start();
  if (stream_ == nullptr) return;
  Stream::State& state = stream_->state;
  stream_number_ = state.number;
  book(state, load, is_launch ? 1 : 0);
  needs_marker_ = state.unmarked_load >= marker_spacing(state);
  if (thread_ == nullptr) return;
  thread_->queueing_on.store(stream_number_, std::memory_order_relaxed);
  // A tally knows its stream by the handle alone, and only a query can tell whether its launches have finished.
  const bool is_plain = stream > kPerThreadStream || (stream == kLegacyStream && only_context() != nullptr);
  // Near the limit every launch counts, and several threads may have a tally.
  if (detail != Detail::kPacing || !is_plain || outstanding_load(state) > queue_limit() / 4 * 3) return;
  thread_->tally.stream = stream;
  thread_->tally.stream_number = stream_number_;
  thread_->tally.allowed = kMostUnbooked;
}

// A lock here would wait for the driver's write to the GPU to leave the processor.
void QueuedWork::finish(DriverResult result) {
  if (thread_ != nullptr) thread_->queueing_on.store(0, std::memory_order_release);
  if (stream_ == nullptr) return;
  if (result != kSuccess) [[unlikely]] {
    const std::scoped_lock guard(lock);
    if (stream_->state.number == stream_number_) stream_->state.submitted.load -= load_;
  } else if (needs_marker_) {
    add_marker(*stream_, stream_number_);
  }
}

void mark_work_so_far(Address handle) {
  const Name name(handle);
  std::unique_lock guard(lock);
  Stream* stream = name.find();
  if (stream == nullptr || !has_unmarked_work(stream->state)) return;
  const std::uint32_t number = stream->state.number;
  guard.unlock();
  ask_driver(*stream);
  guard.lock();
  const bool has_room = !has_pending_marker(stream->state);  // Pacing needs the other markers.
  guard.unlock();
  if (has_room) add_marker(*stream, number);
}

std::uint64_t submitted_serial(const DriverCall& call) {
  const std::scoped_lock guard(lock);
  book_tally(call.thread());
  return is_any_thread_queueing() ? 0 : latest_serial();
}

void note_stream_finished(const DriverCall& call, Address stream, std::uint64_t serial) {
  const Name name(call, stream);
  const std::scoped_lock guard(lock);
  if (Stream* known = name.find()) settle(known->state, serial);
}

void note_context_finished(Address context, std::uint64_t serial) {
  const std::scoped_lock guard(lock);
  synchronised_serial = std::max(synchronised_serial, serial);
  for (Stream& stream : streams()) {
    if (stream.state.context == context) settle(stream.state, serial);
  }
}

void note_stream_destroyed(const DriverCall& call, Address stream) {
  const Name name(call, stream);
  lock.lock();
  book_tally(call.thread());
  Stream* known = name.find();
  lock.unlock();
  if (known != nullptr) make_orphan(*known);
}

// The driver may have torn down its own state for this thread already, so it is not called.
void note_thread_ended(CallingThread& thread) {
  if (!is_following_work()) return;
  const std::scoped_lock guard(lock);
  book_tally(&thread);
  for (Stream& stream : streams()) {
    if (stream.state.handle == kPerThreadStream && stream.state.thread == thread.id) stream.state.handle = 0;
  }
}

EndOfContext::EndOfContext(Address context) {
  for (Stream& stream : streams()) {
    if (const std::scoped_lock guard(lock);
        stream.state.number == 0 || (context != 0 && stream.state.context != context))
      continue;
    ask_driver(stream);
    const std::scoped_lock marker_guard(stream.marker_lock);
    if (const std::scoped_lock guard(lock); has_pending_marker(stream.state)) has_work_ = true;
    free_place(stream);
  }
  if (has_work_) ending_contexts_with_work++;
}

EndOfContext::~EndOfContext() {
  if (has_work_) ending_contexts_with_work--;
}

bool refresh_progress_within(Milliseconds timeout) {
  if (places_used == 0) return true;
  if (!is_refreshing.exchange(true) && !start_thread(refresh_progress, "warpsight-check")) return is_refreshing = false;
  for (const Milliseconds end = now() + timeout; is_refreshing && now() < end;) sleep_microseconds(100);
  return !is_refreshing;
}

void await_progress() {
  const std::scoped_lock guard(lock);
  for (Stream& stream : streams()) {
    Stream::State& state = stream.state;
    const bool is_unknown = state.handle != 0 && state.submitted.serial > state.finished.serial;
    state.is_stalled = is_known_busy(state) || is_unknown;
  }
}

Workload workload() {
  const std::scoped_lock guard(lock);
  const bool is_busy = std::ranges::any_of(streams(), is_known_busy, &Stream::state);
  return {is_busy || is_any_thread_queueing() || ending_contexts_with_work > 0,
          progress_count,
          launch_count + unbooked_launches(),
          std::ranges::any_of(streams(), [](const Stream& stream) { return stream.state.is_stalled; }),
          std::ranges::any_of(streams(), has_pending_marker, &Stream::state),
          !has_overflowed,
          last_queued};
}

bool is_launch_queue_full() {
  constexpr Milliseconds kLongerThanAnyLaunch = 200;
  const std::scoped_lock guard(lock);
  const auto is_overfull = [](const Stream& stream) {
    return has_pending_marker(stream.state) && stream.state.submitted.load > stream.state.finished.load + queue_limit();
  };
  return std::ranges::any_of(streams(), is_overfull) && is_any_thread_queueing(0, kLongerThanAnyLaunch);
}

void write_streams(RecordFile& file, protocol::SummaryRecord& summary, bool is_progress_fresh) {
  const std::scoped_lock guard(lock);
  summary.launches = launch_count;
  summary.synchronised_serial = synchronised_serial;
  for (const Stream& stream : streams()) {
    const Stream::State& state = stream.state;
    if (state.number == 0 || is_orphan(state)) continue;
    file.add(protocol::StreamRecord{state.number, state.handle, state.launches, state.finished.serial,
                                    is_progress_fresh ? state.unfinished_serial : 0, state.device, state.thread,
                                    state.is_blocking ? 1U : 0U});
  }
}

}  // namespace warpsight::agent
