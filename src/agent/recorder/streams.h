#pragma once

#include "agent/intercept/driver_call.h"
#include "agent/recorder/record_file.h"

// How much work each stream has been given, and how much of it is known to have finished.
namespace warpsight::agent {

constexpr Address kLegacyStream = 1;
constexpr Address kPerThreadStream = 2;

// One place in the driver's launch queue.
constexpr std::uint32_t kPlace = 64;

// How closely a stream's progress is followed. Each marker is an event, which costs as much as half a launch.
enum class Detail : std::uint8_t { kPacing, kRecorder, kEveryLaunch };
void prepare_streams(Detail chosen);
// While somebody watches, a launch gets a marker whenever its stream has none pending.
void keep_streams_marked(bool is_wanted);

Address current_context();

// That of the last work that was queued, on any stream.
std::uint64_t latest_serial();

// All work up to this serial number is known to have finished.
std::uint64_t finished_serial();

// That of the last work that is not known to have finished, on any stream but these of that context. 0 if there is
// none.
std::uint64_t unfinished_serial_beside(Address context, std::span<const Address> handles);

struct Stream;

// One piece of work, from before the call that queues it until after.
class QueuedWork {
 public:
  // May wait for room in the queue. `stream` is not being captured.
  QueuedWork(const DriverCall& call, Address stream, std::uint32_t load, bool is_launch);

  void finish(DriverResult result);

  std::uint64_t serial() const { return serial_; }
  // How many launches came before it.
  std::uint64_t launch_number() const { return launch_number_; }
  // 0 if the stream is one too many to follow.
  std::uint32_t stream_number() const { return stream_number_; }

 private:
  CallingThread* thread_;
  Stream* stream_ = nullptr;
  std::uint64_t launch_number_ = 0;
  std::uint32_t stream_number_ = 0;
  std::uint32_t load_;
  std::uint64_t serial_ = 0;
  bool needs_marker_ = false;
};

// Lets a later look tell that the stream has come this far, unless it is still short of an earlier marker. The stream
// is not being captured.
void mark_work_so_far(Address handle);

// Taken before a wait, and given to one of the next two if the wait succeeds.
std::uint64_t submitted_serial(const DriverCall& call);
void note_stream_finished(const DriverCall& call, Address stream, std::uint64_t serial);
void note_context_finished(Address context, std::uint64_t serial);

// Before the driver destroys it. Its work goes on, and is followed to its end.
void note_stream_destroyed(const DriverCall& call, Address stream);
void note_thread_ended(CallingThread& thread);

// Lives while the driver destroys a context, and our events with it; with 0, any. That waits for the context's work.
class EndOfContext {
 public:
  explicit EndOfContext(Address context);
  EndOfContext(const EndOfContext&) = delete;
  EndOfContext& operator=(const EndOfContext&) = delete;
  ~EndOfContext();

 private:
  bool has_work_ = false;
};

// From now until it is seen to finish some work, each stream that has work counts as stalled.
void await_progress();

// Asks the driver how far every stream has come; false if it did not answer in time. Another thread asks.
bool refresh_progress_within(Milliseconds timeout);

struct Workload {
  bool is_pending;
  std::uint64_t progress;  // Changes whenever work is seen to finish.
  std::uint64_t launches;
  bool has_stalled_stream;
  bool has_pending_marker;
  bool is_complete;          // False if there are too many streams to follow.
  Milliseconds last_queued;  // By coarse_now.
};
Workload workload();

// True if a thread has gone past the pacing, and the driver has blocked it.
bool is_launch_queue_full();

void write_streams(RecordFile& file, protocol::SummaryRecord& summary, bool is_progress_fresh);

}  // namespace warpsight::agent
