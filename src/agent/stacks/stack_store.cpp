#include "agent/stacks/stack_store.h"

#include <mutex>

#include "agent/stacks/native_stack.h"
#include "agent/stacks/python_stack.h"
#include "agent/support/spin_lock.h"

namespace warpsight::agent {
namespace {

using protocol::RecordId;

constexpr std::size_t kNativeFrames = 64;
constexpr std::size_t kLongestText = 16384;

// An id is a position in an endless series of segments, of which the last four are kept. A stack is reused for two, and
// names Python frames of its own segment or the one before, so all that a fresh stack needs lasts one more.
constexpr std::size_t kSegmentSize = 1 << 20;
constexpr std::size_t kSegments = 4;

struct Known {
  std::uint64_t key;
  RecordId id;
};
struct alignas(64) Bucket {
  std::array<Known, 4> entries;
};

constinit SpinLock lock;
constinit std::array<std::array<std::byte, kSegmentSize>, kSegments> segments{};
constinit std::array<std::size_t, kSegments> used{};
constinit std::atomic<std::uint64_t> segment = 0;
constinit std::array<Bucket, 8192> buckets{};
constinit std::array<std::array<Known, 1024>, kThreadsWithCaches> caches{};
// Under `lock`. They are too large for the stack of a program's thread.
constinit std::array<PythonFrame, kMostPythonFrames> python_frames{};
constinit std::array<RecordId, kMostPythonFrames> python_ids{};

std::uint64_t age_of(RecordId id) { return segment.load(std::memory_order_relaxed) - ((id - 1) / kSegmentSize); }

template <typename Record>
RecordId append(Record record, RawBytes first, RawBytes second = {}) {
  const std::size_t size = sizeof(protocol::Header) + sizeof record + first.size() + second.size();
  if (used[segment % kSegments] + size > kSegmentSize) used[++segment % kSegments] = 0;
  std::size_t& end = used[segment % kSegments];
  record.id = (segment * kSegmentSize) + end + 1;
  encode_record(record, first, second, [&end](RawBytes piece) {
    std::memcpy(&segments[segment % kSegments][end], piece.data(), piece.size());
    end += piece.size();
  });
  return record.id;
}

template <typename Make>
RecordId intern(std::uint64_t key, std::uint64_t oldest_age, Make make) {
  auto& entries = buckets[(key >> 32) % buckets.size()].entries;
  for (const Known& known : entries) {
    if (known.key == key && known.id != 0 && age_of(known.id) <= oldest_age) return known.id;
  }
  const RecordId id = make();
  *std::ranges::min_element(entries, {}, [key](const Known& known) { return known.key == key ? 0 : known.id; }) = {key,
                                                                                                                   id};
  return id;
}

RecordId store_python_frame(const PythonFrame& frame) {
  return intern(frame.key, 0, [&frame] {
    const PythonPlace place = describe_python_frame(OwnMemory(), frame);
    return append(protocol::PythonFrameRecord{0, place.line, place.name_size},
                  std::as_bytes(std::span(place.text).first(place.size)));
  });
}

// A thread on a stack of the program's own making, such as a fiber's, gives only its direct caller.
OwnMemory stack_above(Address frame) {
  const OwnMemory stack = this_thread != nullptr ? this_thread->stack : OwnMemory{0, 0};
  return {frame, frame >= stack.low && frame < stack.high ? stack.high : frame + 16};
}

std::uint64_t key_of(std::span<const Address> native) {
  std::uint64_t key = 1;
  for (const Address address : native) key = protocol::mixed(key, address);
  return key;
}

[[gnu::noinline]] RecordId intern_stack(std::uint64_t key, std::span<const Address> native) {
  const Address thread = own_python_thread();
  const std::scoped_lock guard(lock);
  return intern(key, 1, [&] {
    const std::size_t count = walk_python_stack(OwnMemory(), thread, python_frames);
    std::ranges::transform(std::span(python_frames).first(count), python_ids.begin(), store_python_frame);
    return append(protocol::StackRecord{0, native.size()}, std::as_bytes(native),
                  std::as_bytes(std::span(python_ids).first(count)));
  });
}

RecordId store_by_key(std::span<const Address> native, std::uint64_t key) {
  Known uncached{};
  const bool has_cache = this_thread != nullptr && this_thread->index < kThreadsWithCaches;
  Known& cached = has_cache ? caches[this_thread->index][(key >> 32) % caches[0].size()] : uncached;
  if (cached.key != key || cached.id == 0 || !is_fresh(cached.id)) cached = {key, intern_stack(key, native)};
  return cached.id;
}

RecordId store_with_python(std::span<const Address> native, std::uint64_t native_key) {
  return store_by_key(native, protocol::mixed(native_key, own_python_stack_key()));
}

[[gnu::noinline]] RecordId store_and_learn_shape(const DriverCall& call, StackShape& shape) {
  std::array<Address, kNativeFramesUnderPython> frames{};
  std::array<Address, kNativeFramesUnderPython> slots{call.frame() + 8};
  const OwnMemory stack = stack_above(call.frame());
  const auto native =
      std::span(frames).first(walk_native_stack(stack, caller_of(stack, call.frame()), frames, slots).count);
  shape.key = key_of(native);
  std::ranges::transform(slots, shape.words.begin(), [&call](Address slot) { return (slot - call.frame()) / 8; });
  return store_with_python(native, shape.key);
}

}  // namespace

[[gnu::noinline]] RecordId store_stack_above(Address frame) {
  std::array<Address, kNativeFrames> frames;
  const OwnMemory stack = stack_above(frame);
  const auto native = std::span(frames).first(walk_native_stack(stack, caller_of(stack, frame), frames).count);
  return store_with_python(native, key_of(native));
}

RecordId store_stack(const DriverCall& call) { return store_stack_above(call.frame()); }

RecordId store_python_stack() {
  const std::uint64_t key = own_python_stack_key();
  return key != 0 ? store_by_key({}, key) : 0;
}

RecordId store_launch_stack(const DriverCall& call, StackShape& likely) {
  if (!has_python()) return store_stack(call);
  const OwnMemory stack = stack_above(call.frame());
  std::array<Address, kNativeFramesUnderPython> native;
  std::ranges::transform(likely.words, native.begin(), [&](Address word) {
    return arch::return_address_in(load(stack, call.frame() + (8 * word))) - 1;
  });
  return key_of(native) == likely.key ? store_with_python(native, likely.key) : store_and_learn_shape(call, likely);
}

RecordId store_text(std::string_view text) {
  const auto kept = std::span(text).first(std::min(text.size(), kLongestText));
  std::uint64_t key = 2;
  for (const char letter : kept) key = protocol::mixed(key, letter);
  const std::scoped_lock guard(lock);
  return intern(key, 1, [kept] { return append(protocol::TextRecord{}, std::as_bytes(kept)); });
}

bool is_fresh(RecordId id) { return id == 0 || age_of(id) <= 1; }

void write_stack_store(RecordFile& file) {
  const std::scoped_lock guard(lock);
  for (std::size_t index = 0; index < kSegments; index++) file.add_encoded({segments[index].data(), used[index]});
}

}  // namespace warpsight::agent
