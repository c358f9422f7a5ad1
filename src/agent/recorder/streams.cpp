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
  struct Books {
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
    bool has_failed = false;
    bool is_far_ahead = false;  // The GPU has much to do, so that markers cost the program nothing.
    bool is_busy = false;       // A query has just found work after the last marker.
    bool is_stalled = false;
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
constinit DriverFunction<Address> set_current_context("cuCtxSetCurrent");
constinit DriverFunction<Address> query_stream("cuStreamQuery");

// How many launches a thread may make before it books them.
constexpr std::uint32_t kMostUnbooked = 31;
// In a full queue, unless every launch has one.
constexpr std::uint32_t kMostSparseMarkers = 16;

constinit SpinLock lock;
constinit std::array<Stream, 512> all_streams;
constinit std::atomic<std::size_t> places_used = 0;
constinit std::uint32_t stream_count = 0;
constinit std::uint64_t last_serial = 0;
constinit std::uint64_t synchronised_serial = 0;
constinit std::uint64_t launch_count = 0;
constinit std::uint64_t progress_count = 0;
constinit Milliseconds last_queued = 0;
constinit bool has_overflowed = false;
constinit Detail detail = Detail::kPacing;
constinit std::atomic<int> ending_contexts_with_work = 0;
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

void free_finished_orphans();

// With `lock` held before and after.
[[gnu::cold, gnu::noinline]] Stream* add_stream(const Name& name) {
  lock.unlock();
  free_finished_orphans();
  Address context = name.context;
  if (context == 0) get_stream_context(name.handle, &context);
  int device = -1;
  if (context != 0 && context == current_context()) get_device(&device);
  lock.lock();
  if (Stream* known = name.find(); known != nullptr || context == 0) return known;
  auto* free = std::ranges::find(all_streams, 0U, [](const Stream& stream) { return stream.books.number; });
  has_overflowed |= free == all_streams.end();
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
  books.is_unpaced = books.is_busy = books.is_stalled = false;
  progress_count++;
}

void settle(Stream::Books& books, std::uint64_t serial) {
  if (books.submitted.serial > serial) return advance(books, {serial, 0});
  advance(books, books.submitted);
  books.unmarked_load = 0;
  books.is_far_ahead = false;
}

std::uint64_t outstanding_load(const Stream::Books& books) {
  return books.submitted.load - std::min(books.submitted.load, books.finished.load);
}

std::uint64_t marker_spacing(const Stream::Books& books) {
  if (detail == Detail::kEveryLaunch || (are_streams_watched && books.marked_serial <= books.finished.serial))
    return kPlace;
  return queue_limit() / (detail == Detail::kRecorder || books.is_far_ahead ? kMostSparseMarkers : 4);
}

void book(Stream::Books& books, std::uint32_t load, std::uint32_t launches) {
  books.submitted = {last_serial, books.submitted.load + load};
  books.launches += launches;
  books.unmarked_load += load;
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
  last_serial++;
  for (Stream& stream : streams()) {
    if (stream.books.number == tally.stream_number) return book(stream.books, count * kPlace, count);
  }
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
  return room_for(outstanding_load(books) + load);
}

[[gnu::noinline]] void wait_for_room(const DriverCall& call, Stream& stream, std::uint32_t load) {
  const bool has_room = pace(call, [&] {
    ask_driver(stream);
    const std::scoped_lock guard(lock);
    return room_in(stream.books, load);
  });
  call.note_delay();
  const std::scoped_lock guard(lock);
  stream.books.is_unpaced = !has_room;
}

[[gnu::noinline]] void add_marker(Stream& stream, std::uint32_t number) {
  lock.lock();
  const bool wants_news = stream.books.is_unpaced || (detail == Detail::kPacing && has_pending_marker(stream.books));
  lock.unlock();
  if (wants_news) ask_driver(stream);
  // The holder is usually a query, which is over in microseconds, but it may be blocked in the driver.
  constexpr int kMostTries = 20;
  for (int tries = 0; !stream.marker_lock.try_lock(); sleep_microseconds(20)) {
    if (++tries == kMostTries) return;
  }
  const std::scoped_lock marker_guard(std::adopt_lock, stream.marker_lock);
  lock.lock();
  const Stream::Books books = stream.books;
  // Work that another thread is still queueing might come after the marker. That thread adds one when it is done.
  const bool is_overtaken = is_any_thread_queueing(number);
  lock.unlock();
  if (books.number != number || is_overtaken || books.has_failed) return;
  stream.markers.drop_up_to(books.finished.serial);
  const std::size_t capacity = (detail == Detail::kEveryLaunch ? queue_limit() / kPlace : kMostSparseMarkers) + 8;
  const bool was_added = stream.markers.add(books.handle, books.context, books.submitted, capacity);
  const std::scoped_lock guard(lock);
  stream.books.unmarked_load = 0;
  stream.books.is_far_ahead = outstanding_load(books) > queue_limit() / 2;
  if (was_added) stream.books.marked_serial = books.submitted.serial;
}

// With its marker lock held.
void free_place(Stream& stream) {
  stream.markers.destroy();
  const std::scoped_lock guard(lock);
  stream.books = {};
}

bool is_orphan(const Stream::Books& books) { return books.number != 0 && books.handle == 0; }

void free_finished_orphans() {
  for (Stream& stream : streams()) {
    if (const std::scoped_lock guard(lock); !is_orphan(stream.books)) continue;
    if (!ask_driver(stream) || !stream.marker_lock.try_lock()) continue;
    const std::scoped_lock marker_guard(std::adopt_lock, stream.marker_lock);
    if (const std::scoped_lock guard(lock); !is_orphan(stream.books) || has_pending_marker(stream.books)) continue;
    free_place(stream);
  }
}

// Gives the stream a last marker, by which its work is followed when its handle can no longer be used.
void make_orphan(Stream& stream) {
  lock.lock();
  const Stream::Books books = stream.books;
  lock.unlock();
  if (books.submitted.serial > std::max(books.finished.serial, books.marked_serial) &&
      capturing_graph(books.handle) == 0)
    add_marker(stream, books.number);
  const std::scoped_lock marker_guard(stream.marker_lock);
  const std::scoped_lock guard(lock);
  if (stream.books.number == books.number) stream.books.handle = 0;
}

// For the work after the last marker. Another thread's own default stream cannot be named.
void query_unmarked_work(Stream& stream) {
  if (!stream.marker_lock.try_lock()) return;
  const std::scoped_lock marker_guard(std::adopt_lock, stream.marker_lock);
  struct Query {
    Stream::Books books;
    DriverResult result;
  } query{};
  {
    const std::scoped_lock guard(lock);
    query.books = stream.books;
    const bool may_have_work = query.books.submitted.serial > query.books.finished.serial || unbooked_launches() > 0;
    if (!may_have_work || has_pending_marker(query.books) || query.books.has_failed || query.books.handle == 0 ||
        query.books.handle == kPerThreadStream || is_any_thread_queueing(query.books.number))
      return;
  }
  const auto ask = [](void* data) {
    auto& [books, result] = *static_cast<Query*>(data);
    set_current_context(books.context);
    result = query_stream(books.handle);
    set_current_context(0);
  };
  if (!while_not_capturing(ask, &query)) return;
  const std::scoped_lock guard(lock);
  if (query.result == kSuccess) settle(stream.books, query.books.submitted.serial);
  if (query.result == kSuccess) stream.books.is_stalled = false;
  stream.books.is_busy = query.result == kNotReady;
}

void refresh_progress() {
  for (Stream& stream : streams()) {
    while (!is_exiting() && !ask_driver(stream)) sleep_microseconds(50);
    if (!is_exiting()) query_unmarked_work(stream);
  }
  is_refreshing = false;
}

bool is_known_busy(const Stream::Books& books) { return has_pending_marker(books) || books.is_busy; }

}  // namespace

void prepare_streams(Detail chosen) {
  set_current_context.find();
  query_stream.find();
  get_current_context.find();
  get_stream_context.find();
  get_device.find();
  find_marker_functions();
  detail = chosen;
}

void keep_streams_marked(bool is_wanted) { are_streams_watched = is_wanted; }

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
  if (stream_ != nullptr && room_in(stream_->books, load) != Room::kEnough) [[unlikely]] {
    lock.unlock();
    wait_for_room(call, *stream_, load);
    lock.lock();
    stream_ = find_or_add(name);
  }
  serial_ = ++last_serial;
  launch_number_ = launch_count;
  launch_count += is_launch ? 1 : 0;
  last_queued = call.start();
  if (stream_ == nullptr) return;
  Stream::Books& books = stream_->books;
  stream_number_ = books.number;
  book(books, load, is_launch ? 1 : 0);
  needs_marker_ = books.unmarked_load >= marker_spacing(books);
  if (thread_ == nullptr) return;
  thread_->queueing_on.store(stream_number_, std::memory_order_relaxed);
  // A tally knows its stream by the handle alone, and only a query can tell whether its launches have finished.
  const bool is_plain = stream > kPerThreadStream || (stream == kLegacyStream && only_context() != nullptr);
  // Near the limit every launch counts, and several threads may have a tally.
  if (detail != Detail::kPacing || !is_plain || outstanding_load(books) > queue_limit() / 4 * 3) return;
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
    if (stream_->books.number == stream_number_) stream_->books.submitted.load -= load_;
  } else if (needs_marker_) {
    add_marker(*stream_, stream_number_);
  }
}

std::uint64_t submitted_serial(const DriverCall& call) {
  const std::scoped_lock guard(lock);
  book_tally(call.thread());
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
    if (stream.books.handle == kPerThreadStream && stream.books.thread == thread.id) stream.books.handle = 0;
  }
}

EndOfContext::EndOfContext(Address context) {
  for (Stream& stream : streams()) {
    if (const std::scoped_lock guard(lock);
        stream.books.number == 0 || (context != 0 && stream.books.context != context))
      continue;
    ask_driver(stream);
    const std::scoped_lock marker_guard(stream.marker_lock);
    if (const std::scoped_lock guard(lock); has_pending_marker(stream.books)) has_work_ = true;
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
    Stream::Books& books = stream.books;
    const bool is_unknown = books.handle != 0 && books.submitted.serial > books.finished.serial;
    books.is_stalled = is_known_busy(books) || is_unknown;
  }
}

Workload workload() {
  const std::scoped_lock guard(lock);
  const bool is_busy = std::ranges::any_of(streams(), is_known_busy, &Stream::books);
  return {is_busy || is_any_thread_queueing() || ending_contexts_with_work > 0,
          progress_count,
          launch_count + unbooked_launches(),
          std::ranges::any_of(streams(), [](const Stream& stream) { return stream.books.is_stalled; }),
          std::ranges::any_of(streams(), has_pending_marker, &Stream::books),
          !has_overflowed,
          last_queued};
}

bool is_launch_queue_full() {
  constexpr Milliseconds kLongerThanAnyLaunch = 200;
  const std::scoped_lock guard(lock);
  const auto is_overfull = [](const Stream& stream) {
    return has_pending_marker(stream.books) && stream.books.submitted.load > stream.books.finished.load + queue_limit();
  };
  return std::ranges::any_of(streams(), is_overfull) && is_any_thread_queueing(0, kLongerThanAnyLaunch);
}

void write_streams(RecordFile& file, protocol::SummaryRecord& summary, bool is_progress_fresh) {
  const std::scoped_lock guard(lock);
  summary.launches = launch_count;
  summary.synchronised_serial = synchronised_serial;
  for (const Stream& stream : streams()) {
    const Stream::Books& books = stream.books;
    if (books.number == 0 || is_orphan(books)) continue;
    file.add(protocol::StreamRecord{books.number, books.handle, books.launches, books.finished.serial,
                                    is_progress_fresh ? books.unfinished_serial : 0, books.device, books.thread});
  }
}

}  // namespace warpsight::agent
