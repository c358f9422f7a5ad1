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

// A table for the most tensors would be in no cache, and each look at it would cost as much as the rest of a record. So
// it only takes those that a small one has no room for.
class Places {
 public:
  const std::uint32_t* find(Address address) {
    const std::uint32_t* place = few_.find(address);
    return place != nullptr || rest_.is_empty() ? place : rest_.find(address);
  }

  void add(Address address, std::uint32_t place) {
    if (!few_.set(address, place)) rest_.set(address, place);
  }

  void erase(Address address) {
    if (!few_.erase(address)) rest_.erase(address);
  }

 private:
  HandleMap<std::uint32_t, 8192, 4096> few_;
  HandleMap<std::uint32_t, 131'072, kMostLive> rest_;
};

constinit SpinLock lock;
// Places are reused at once, so that a program with few tensors touches few pages.
constinit std::array<TensorRecord, kMostLive> live{};
constinit std::array<std::uint32_t, kMostLive> free_places{};
constinit std::uint32_t free_count = 0;
constinit std::uint32_t places_used = 0;
constinit Places places;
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
  if (known == nullptr) places.add(address, place);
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

void forget_tensor(Address address) {
  const std::scoped_lock guard(lock);
  const std::uint32_t* place = places.find(address);
  if (place == nullptr) return;
  live[*place].is_freed = 1;
  free_places[free_count++] = *place;
  places.erase(address);
}

std::optional<TensorRecord> live_tensor_at(Address address) {
  const std::scoped_lock guard(lock);
  const std::uint32_t* place = places.find(address);
  return place != nullptr ? std::optional(live[*place]) : std::nullopt;
}

void for_each_live_tensor(void (*visit)(const TensorRecord&)) {
  const std::scoped_lock guard(lock);
  for (const TensorRecord& record : std::span(live).first(places_used)) {
    if (record.is_freed == 0) visit(record);
  }
}

std::uint64_t elements_spanned(const protocol::TensorShape& shape) {
  if (shape.type == 0 || shape.layout == protocol::TensorLayout::kTooLong) return 0;
  std::size_t used = 0;
  const auto next_number = [&] {
    std::uint64_t number = 0;
    for (unsigned shift = 0, byte = 0x80; (byte & 0x80) != 0; shift += 7)
      number |= std::uint64_t{(byte = shape.numbers[used++]) & 0x7fU} << shift;
    return number;
  };
  std::array<std::uint64_t, protocol::TensorShape().numbers.size()> sizes{};
  std::uint64_t count = 1;
  for (std::size_t axis = 0; axis < shape.rank; axis++) count *= sizes[axis] = next_number();
  if (shape.layout != protocol::TensorLayout::kStrided || count == 0) return count;
  count = 1;
  for (std::size_t axis = 0; axis < shape.rank; axis++) count += (sizes[axis] - 1) * next_number();
  return count;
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
