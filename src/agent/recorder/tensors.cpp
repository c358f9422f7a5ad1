#include "agent/recorder/tensors.h"

#include <mutex>

#include "agent/recorder/streams.h"
#include "agent/support/handle_map.h"
#include "agent/support/ring.h"
#include "agent/support/spin_lock.h"

namespace warpsight::agent {
namespace {

using protocol::TensorRecord;

constexpr std::uint32_t kMostLive = 110'000;

constinit SpinLock lock;
// Places are reused at once, so that a program with few tensors touches few pages.
constinit std::array<TensorRecord, kMostLive> live{};
constinit std::array<std::uint32_t, kMostLive> free_places{};
constinit std::uint32_t free_count = 0;
constinit std::uint32_t places_used = 0;
constinit HandleMap<std::uint32_t, 131'072, kMostLive> places;
constinit Ring<TensorRecord, 8192> freed;
constinit std::uint64_t unlisted_count = 0;

}  // namespace

void record_tensor(Address address, std::uint64_t size, Address stream, protocol::RecordId stack) {
  const std::scoped_lock guard(lock);
  const std::uint32_t* known = places.find(address);
  if (known == nullptr && free_count == 0 && places_used == kMostLive) {
    unlisted_count++;
    return;
  }
  const std::uint32_t place = known != nullptr ? *known : free_count > 0 ? free_places[--free_count] : places_used++;
  places.set(address, place);
  live[place] = {address, size, stream, latest_serial(), stack, {}, 0, 0, 0};
}

void record_tensor_shape(Address address, const protocol::TensorShape& shape) {
  const std::scoped_lock guard(lock);
  if (const std::uint32_t* place = places.find(address)) live[*place].shape = shape;
}

void record_freed_tensor(Address address, protocol::RecordId stack) {
  const std::scoped_lock guard(lock);
  const std::uint32_t* place = places.find(address);
  if (place == nullptr) return;
  TensorRecord& record = live[*place];
  record.freed = latest_serial();
  record.freeing_stack = stack;
  record.is_freed = 1;
  freed.add(record);
  free_places[free_count++] = *place;
  places.erase(address);
}

void write_tensors(RecordFile& file, protocol::SummaryRecord& summary) {
  const std::scoped_lock guard(lock);
  summary.unlisted_tensors = unlisted_count;
  freed.for_each([&file](const TensorRecord& record) { file.add(record); });
  for (const TensorRecord& record : std::span(live).first(places_used)) {
    if (record.is_freed == 0) file.add(record);
  }
}

}  // namespace warpsight::agent
