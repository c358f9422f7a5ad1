#include "ui/dap/frames.h"
#include "ui/dap/memory_reference.h"

namespace warpsight::dap {
namespace {

constexpr std::uint32_t kLargestRead = 1 << 20;

struct MemoryArguments : Fields {
  std::string reference = need<std::string>("memoryReference");
  std::int64_t offset = get<std::int64_t>("offset");
};

// The memory that a request names.
class Memory {
 public:
  Memory(Adapter& adapter, const MemoryArguments& given)
      : place_(MemoryReference::parse(given.reference, adapter.memory_owners)),
        scope_(place_.owner ? scope_of(adapter.debugger, {place_.owner}) : adapter.debugger.scope()) {
    place_.address += given.offset;
  }

  std::uint64_t address() const { return place_.address; }
  void write(ByteView bytes) { scope_.write(place_.space, place_.address, bytes); }

  // As many of them as can be read from the start. After a failure the step is halved, to find where they end.
  Bytes read(std::uint32_t count) {
    Bytes bytes;
    for (std::uint32_t step = count; step > 0;) {
      try {
        append(bytes, scope_.read({place_.address + bytes.size(), step, place_.space}));
        step = std::min<std::uint32_t>(step, count - bytes.size());
      } catch (const expr::Unavailable&) {
        step /= 2;
      }
    }
    return bytes;
  }

 private:
  MemoryReference place_;
  FrameScope scope_;
};

struct ReadMemoryArguments : MemoryArguments {
  std::uint64_t count = need<std::uint64_t>("count");
};

Json read_memory(Adapter& adapter, const ReadMemoryArguments& given) {
  if (given.count > kLargestRead) fail("at most {} can be read at once", size_text(kLargestRead));
  Memory memory(adapter, given);
  const Bytes bytes = memory.read(given.count);
  return {{"address", std::format("{:#x}", memory.address())},
          {"data", to_base64(bytes)},
          {"unreadableBytes", given.count - bytes.size()}};
}

struct WriteMemoryArguments : MemoryArguments {
  Bytes data = from_base64(need<std::string>("data"));
  bool may_be_partial = get<bool>("allowPartial");
};

Json write_memory(Adapter& adapter, const WriteMemoryArguments& given) {
  if (given.data.size() > kLargestRead) fail("at most {} can be written at once", size_text(kLargestRead));
  adapter.debugger.debuggee().control();
  Memory memory(adapter, given);
  const std::size_t room = memory.read(given.data.size()).size();
  if (room < given.data.size() && !given.may_be_partial)
    fail("there is no memory at {:#x}, so nothing was written", memory.address() + room);
  if (room > 0) memory.write(ByteView(given.data).first(room));
  adapter.after_response([&adapter] { adapter.announce_changed_values(); });
  return {{"bytesWritten", room}};
}

constexpr std::array kMemoryRequests{handle<read_memory>("readMemory"), handle<write_memory>("writeMemory")};

}  // namespace

std::span<const Handler> memory_requests() { return kMemoryRequests; }

}  // namespace warpsight::dap
