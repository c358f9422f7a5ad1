#include "agent/stacks/thread_stacks.h"

#include <dirent.h>

#include <algorithm>
#include <cstdlib>
#include <string_view>

#include "agent/intercept/driver_call.h"
#include "agent/stacks/python_stack.h"
#include "agent/stacks/thread_sampler.h"
#include "agent/support/spin_lock.h"
#include "agent/support/task_files.h"

namespace warpsight::agent {
namespace {

using protocol::ThreadRecord;
using protocol::ThreadState;

// Three ticks of the slowest kernel clock.
constexpr Milliseconds kSampleTimeout = 30;
constexpr std::size_t kMostFrames = 128;

// A stack can be read only while its thread keeps still, so each way of reading checks afterwards that it did.
class StackReader {
 public:
  explicit StackReader(RecordFile& file) : file_(file) {}

  bool read_in_driver(ThreadRecord thread) {
    const CallingThread* known = calling_thread(thread.id);
    const std::uint32_t calls = known != nullptr ? known->calls.load() : 0;
    const char* call = known != nullptr ? known->call.load() : nullptr;
    if (call == nullptr) return false;
    thread.state = known->is_paced ? ThreadState::kPaced : ThreadState::kInDriver;
    thread.call_start = known->call_start;
    std::strncpy(thread.call.data(), call, thread.call.size() - 1);
    read_stack(thread, caller_of(memory_, known->frame));
    return keep_if(known->call != nullptr && known->calls == calls, thread);
  }

  // The file ends with the stack pointer and the next instruction, or says "running".
  bool read_blocked(ThreadRecord thread) {
    const TaskFile before(thread.id, "syscall");
    const std::string_view text = before.text();
    const std::size_t last = text.rfind(' ');
    const std::size_t second_last = last != std::string_view::npos ? text.rfind(' ', last - 1) : last;
    if (second_last == std::string_view::npos) return false;
    const auto number_at = [&before](std::size_t at) { return std::strtoull(before.text() + at, nullptr, 16); };
    thread.state = ThreadState::kBlocked;
    const bool is_in_system_call = !text.starts_with('-');
    read_stack(thread, {number_at(last) - (is_in_system_call ? 1 : 0), number_at(second_last), 0, false});
    return keep_if(text == TaskFile(thread.id, "syscall").text(), thread);
  }

  bool read_sampled(ThreadRecord thread, std::size_t index) {
    const std::optional<Position> position = ThreadSampler::position(index);
    if (!position) return false;
    read_stack(thread, *position);
    return keep_if(ThreadSampler::release(index), thread);
  }

  // Python's frames change slowly enough to be worth reading anyway, but may mix two moments.
  void read_moving(ThreadRecord thread) {
    // The other ways also fail for a thread that has ended since it was listed.
    if (has_ended(thread.id)) return;
    read_stack(thread, {});
    thread.is_inferred = 1;
    file_.add(thread);
  }

 private:
  bool keep_if(bool has_kept_still, const ThreadRecord& thread) {
    if (has_kept_still) file_.add(thread);
    return has_kept_still;
  }

  void read_stack(ThreadRecord& thread, Position position) {
    std::array<Address, kMostFrames> native{};
    const NativeWalk walk = walk_native_stack(memory_, position, native);
    std::array<PythonFrame, kMostPythonFrames> python{};
    std::array<protocol::RecordId, kMostPythonFrames> ids{};
    const std::size_t count = walk_python_stack(memory_, python_thread(memory_, thread.id), python);
    for (std::size_t index = 0; index < count; index++) {
      const PythonPlace place = describe_python_frame(memory_, python[index]);
      ids[index] = file_.new_id();
      file_.add(protocol::PythonFrameRecord{ids[index], place.line, place.name_size},
                std::as_bytes(std::span(place.text).first(place.size)));
    }
    thread.stack = file_.new_id();
    thread.is_inferred = walk.is_inferred ? 1 : 0;
    file_.add(protocol::StackRecord{thread.stack, walk.count}, std::as_bytes(std::span(native).first(walk.count)),
              std::as_bytes(std::span(ids).first(count)));
  }

  RecordFile& file_;
  MovingMemory memory_;
};

void read_running(StackReader& reader, std::span<ThreadRecord> threads) {
  ThreadSampler sampler;
  bool is_any_armed = false;
  for (std::size_t index = 0; index < threads.size(); index++) is_any_armed |= sampler.arm(index, threads[index].id);
  std::size_t left = threads.size();
  for (const Milliseconds end = now() + (is_any_armed ? kSampleTimeout : 3); left > 0; sleep_microseconds(200)) {
    const bool is_late = now() >= end;
    for (std::size_t index = 0; index < threads.size(); index++) {
      ThreadRecord& thread = threads[index];
      if (thread.id == 0) continue;
      // A thread that sleeps after its timer was set may be in our handler, so that way waits until the end.
      if (!reader.read_in_driver(thread) && !reader.read_sampled(thread, index)) {
        if (!is_late) continue;
        ThreadSampler::release(index);
        if (!reader.read_blocked(thread)) reader.read_moving(thread);
      }
      ThreadSampler::release(index);
      thread.id = 0;
      left--;
    }
  }
}

}  // namespace

void write_thread_stacks(RecordFile& file) {
  DIR* tasks = opendir("/proc/self/task");
  if (tasks == nullptr) return;
  StackReader reader(file);
  std::array<ThreadRecord, ThreadSampler::kMostThreads> running{};
  std::size_t running_count = 0;
  while (const dirent* entry = readdir(tasks)) {
    ThreadRecord thread{};
    thread.id = static_cast<pid_t>(std::strtol(entry->d_name, nullptr, 10));
    const TaskFile name(thread.id, "comm");
    const bool is_ours = thread.id != getpid() && std::string_view(name.text()).starts_with("warpsight");
    if (thread.id == 0 || is_ours) continue;
    std::copy_n(name.text(), std::min(std::strcspn(name.text(), "\n"), thread.name.size() - 1), thread.name.begin());
    if (reader.read_in_driver(thread) || reader.read_blocked(thread) || reader.read_blocked(thread)) continue;
    if (running_count < running.size()) {
      running[running_count++] = thread;
    } else {
      reader.read_moving(thread);
    }
  }
  closedir(tasks);
  read_running(reader, std::span(running).first(running_count));
}

}  // namespace warpsight::agent
