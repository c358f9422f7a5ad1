#include "agent/streams.h"

#include <mutex>

#include "agent/contexts.h"
#include "agent/exit_guard.h"
#include "agent/markers.h"
#include "agent/pacing.h"
#include "agent/spin_lock.h"

namespace warpsight::agent {

struct Stream {
  // Under `lock`, which is never held during a driver call.
  struct Books {
    std::uint32_t number = 0;  // 0 for a free place.
    Address handle = 0;
    Address context = 0;
    pid_t thread = 0;
    int device = 0;
    Progress submitted;
    Progress finished;
    std::uint64_t marked_serial = 0;
    std::uint64_t unfinished_serial = 0;
    std::uint64_t launches = 0;
    std::uint32_t unmarked_load = 0;
    bool has_failed = false;
    bool is_unpaced = false;  // Until it next makes progress.
  } books;

  // Taken first. Its holder may be blocked in the driver, so only those who destroy the stream wait for it.
  SpinLock marker_lock;
  Markers markers;
};

namespace {

constinit DriverFunction<Address*> get_current_context("cuCtxGetCurrent");
constinit DriverFunction<Address, Address*> get_stream_context("cuStreamGetCtx");
constinit DriverFunction<int*> get_device("cuCtxGetDevice");

constinit SpinLock lock;
constinit std::array<Stream, 512> all_streams;
constinit std::atomic<std::size_t> places_used = 0;
constinit std::uint32_t stream_count = 0;
constinit std::uint64_t last_serial = 0;
constinit std::uint64_t synchronised_serial = 0;
constinit std::uint64_t launch_count = 0;
constinit std::uint64_t progress_count = 0;
constinit std::uint32_t marker_spacing = 0;
constinit std::atomic<bool> is_refreshing = false;

std::span<Stream> streams() { return std::span(all_streams).first(places_used); }

// The default streams are one for each context, or for each context and thread.
struct Name {
  Address handle;
  Address context;
  pid_t thread;

  Name(const DriverCall& call, Address stream)
      : handle(stream),
        context(stream > kPerThreadStream   ? 0
                : only_context() != nullptr ? address_of(only_context())
                                            : current_context()),
        thread(stream == kPerThreadStream ? call.thread_id() : 0) {}

  Stream* find() const {
    for (Stream& stream : streams()) {
      const Stream::Books& books = stream.books;
      if (books.handle == handle && books.thread == thread && (context == 0 || books.context == context))
        return &stream;
    }
    return nullptr;
  }
};

// With `lock` held before and after.
[[gnu::cold, gnu::noinline]] Stream* add_stream(const Name& name) {
  lock.unlock();
  Address context = name.context;
  if (context == 0) get_stream_context(name.handle, &context);
  int device = -1;
  if (context != 0 && context == current_context()) get_device(&device);
  lock.lock();
  if (Stream* known = name.find(); known != nullptr || context == 0) return known;
  auto* free = std::ranges::find(all_streams, 0U, [](const Stream& stream) { return stream.books.number; });
  if (free == all_streams.end()) return nullptr;
  places_used = std::max<std::size_t>(places_used, free - all_streams.begin() + 1);
  free->books = {++stream_count, name.handle, context, name.thread, device, {}, {}};
  return free;
}

Stream* find_or_add(const Name& name) {
  Stream* known = name.find();
  return known != nullptr ? known : add_stream(name);
}

void advance(Stream::Books& books, Progress reached) {
  if (reached.serial <= books.finished.serial) return;
  books.finished = {reached.serial, std::max(reached.load, books.finished.load)};
  books.is_unpaced = false;
  progress_count++;
}

void settle(Stream::Books& books, std::uint64_t serial) {
  if (books.submitted.serial > serial) return advance(books, {serial, 0});
  advance(books, books.submitted);
  books.unmarked_load = 0;
}

// False if another thread has the markers.
bool ask_driver(Stream& stream) {
  if (!stream.marker_lock.try_lock()) return false;
  const std::scoped_lock marker_guard(std::adopt_lock, stream.marker_lock);
  Progress reached;
  const Markers::State state = stream.markers.retire(reached);
  const std::scoped_lock guard(lock);
  advance(stream.books, reached);
  stream.books.has_failed |= state == Markers::State::kFailed;
  stream.books.unfinished_serial = state == Markers::State::kPending ? stream.markers.oldest_serial() : 0;
  return true;
}

bool has_pending_marker(const Stream::Books& books) {
  return !books.has_failed && books.marked_serial > books.finished.serial;
}

// Waiting is of use only for a marker.
Room room_in(const Stream::Books& books, std::uint32_t load) {
  if (!has_pending_marker(books) || books.is_unpaced) return Room::kEnough;
  const std::uint64_t total = books.submitted.load + load;
  return room_for(total - std::min(total, books.finished.load));
}

[[gnu::noinline]] void wait_for_room(const DriverCall& call, Stream& stream, std::uint32_t load) {
  const bool has_room = pace(call, [&] {
    ask_driver(stream);
    const std::scoped_lock guard(lock);
    return room_in(stream.books, load);
  });
  const std::scoped_lock guard(lock);
  stream.books.is_unpaced = !has_room;
}

[[gnu::noinline]] void add_marker(Stream& stream, std::uint32_t number) {
  lock.lock();
  const bool is_unpaced = stream.books.is_unpaced;
  lock.unlock();
  if (is_unpaced) ask_driver(stream);  // No wait asks for it.
  if (!stream.marker_lock.try_lock()) return;
  const std::scoped_lock marker_guard(std::adopt_lock, stream.marker_lock);
  lock.lock();
  const Stream::Books books = stream.books;
  const bool is_overtaken = is_any_thread_queueing();
  lock.unlock();
  // Work that another thread is still queueing might come after the marker.
  if (books.number != number || is_overtaken || books.has_failed) return;
  stream.markers.drop_up_to(books.finished.serial);
  const std::size_t capacity = (queue_limit() / marker_spacing) + 8;
  const bool was_added = stream.markers.add(books.handle, books.context, books.submitted, capacity);
  const std::scoped_lock guard(lock);
  stream.books.unmarked_load = 0;
  if (was_added) stream.books.marked_serial = books.submitted.serial;
}

template <typename Condition>
void forget_streams_if(Condition is_going) {
  for (Stream& stream : streams()) {
    if (const std::scoped_lock guard(lock); stream.books.number == 0 || !is_going(stream.books)) continue;
    const std::scoped_lock marker_guard(stream.marker_lock);
    stream.markers.destroy();
    const std::scoped_lock guard(lock);
    stream.books = {};
  }
}

void refresh_progress() {
  for (Stream& stream : streams()) {
    while (!is_exiting() && !ask_driver(stream)) sleep_microseconds(50);
  }
  is_refreshing = false;
}

}  // namespace

void prepare_streams(bool marks_all) {
  get_current_context.find();
  get_stream_context.find();
  get_device.find();
  find_marker_functions();
  marker_spacing = marks_all ? kPlace : 64 * kPlace;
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
  stream_ = find_or_add(name);
  if (stream_ != nullptr && room_in(stream_->books, load) != Room::kEnough) [[unlikely]] {
    lock.unlock();
    wait_for_room(call, *stream_, load);
    lock.lock();
    stream_ = find_or_add(name);
  }
  serial_ = ++last_serial;
  launch_number_ = launch_count;
  launch_count += is_launch ? 1 : 0;
  if (thread_ != nullptr) thread_->is_queueing.store(true, std::memory_order_relaxed);
  if (stream_ == nullptr) return;
  Stream::Books& books = stream_->books;
  stream_number_ = books.number;
  books.submitted = {serial_, books.submitted.load + load};
  books.launches += is_launch ? 1 : 0;
  books.unmarked_load += load;
  needs_marker_ = books.unmarked_load >= marker_spacing;
}

// A lock here would wait for the driver's write to the GPU to leave the processor.
void QueuedWork::finish(DriverResult result) {
  if (thread_ != nullptr) thread_->is_queueing.store(false, std::memory_order_release);
  if (stream_ == nullptr) return;
  if (result != kSuccess) [[unlikely]] {
    const std::scoped_lock guard(lock);
    if (stream_->books.number == stream_number_) stream_->books.submitted.load -= load_;
  } else if (needs_marker_) {
    add_marker(*stream_, stream_number_);
  }
}

std::uint64_t submitted_serial() {
  const std::scoped_lock guard(lock);
  return is_any_thread_queueing() ? 0 : last_serial;
}

void note_stream_finished(const DriverCall& call, Address stream, std::uint64_t serial) {
  const Name name(call, stream);
  const std::scoped_lock guard(lock);
  if (Stream* known = name.find()) settle(known->books, serial);
}

void note_context_finished(Address context, std::uint64_t serial) {
  const std::scoped_lock guard(lock);
  synchronised_serial = std::max(synchronised_serial, serial);
  for (Stream& stream : streams()) {
    if (stream.books.context == context) settle(stream.books, serial);
  }
}

void forget_stream(Address stream) {
  forget_streams_if([stream](const Stream::Books& books) { return books.handle == stream; });
}

void forget_streams_of(Address context) {
  forget_streams_if([context](const Stream::Books& books) { return context == 0 || books.context == context; });
}

bool refresh_progress_within(Milliseconds patience) {
  if (places_used == 0) return true;
  if (is_refreshing.exchange(true)) return false;
  if (!start_thread(refresh_progress, "warpsight-check")) return is_refreshing = false;
  for (const Milliseconds end = now() + patience; is_refreshing && now() < end;) sleep_microseconds(100);
  return !is_refreshing;
}

Workload workload() {
  const std::scoped_lock guard(lock);
  const auto is_pending = [](const Stream& stream) { return has_pending_marker(stream.books); };
  return {is_any_thread_queueing() || std::ranges::any_of(streams(), is_pending), progress_count, launch_count};
}

bool is_launch_queue_full() {
  constexpr Milliseconds kLongerThanAnyLaunch = 200;
  const std::scoped_lock guard(lock);
  const auto is_overfull = [](const Stream& stream) {
    return has_pending_marker(stream.books) && stream.books.submitted.load > stream.books.finished.load + queue_limit();
  };
  return std::ranges::any_of(streams(), is_overfull) && is_any_thread_queueing(kLongerThanAnyLaunch);
}

void write_streams(RecordFile& file, protocol::SummaryRecord& summary, bool is_progress_fresh) {
  const std::scoped_lock guard(lock);
  summary.launches = launch_count;
  summary.synchronised_serial = synchronised_serial;
  for (const Stream& stream : streams()) {
    const Stream::Books& books = stream.books;
    if (books.number == 0) continue;
    file.add(protocol::StreamRecord{books.number, books.handle, books.launches, books.finished.serial,
                                    is_progress_fresh ? books.unfinished_serial : 0, books.device, books.thread});
  }
}

}  // namespace warpsight::agent
