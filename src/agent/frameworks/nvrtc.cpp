#include "agent/frameworks/nvrtc.h"

#include <mutex>
#include <utility>

#include "agent/intercept/loaded_object.h"
#include "agent/recorder/recording.h"
#include "agent/support/spin_lock.h"

namespace warpsight::agent {
namespace {

using CreateProgram = int (*)(Address, const char*, const char*, int, Address, Address);

// When one half is full, the other is emptied.
struct Half {
  std::size_t used;
  std::array<std::byte, 512 << 10> records;
};

// Nobody waits for it, since a fork before CUDA starts could leave it taken for ever.
constinit SpinLock lock;
constinit std::array<Half, 2> halves{};
constinit std::size_t newer = 0;
// A process may have the NVRTC of several toolkits.
constinit std::array<std::atomic<void*>, 4> real_functions{};

void keep(std::string_view name, std::string_view text) {
  const protocol::CompiledSourceRecord record{name.size()};
  const std::size_t size = sizeof(protocol::Header) + sizeof record + name.size() + text.size();
  if (size > halves[0].records.size() || !may_record() || !lock.try_lock()) return;
  const std::scoped_lock guard(std::adopt_lock, lock);
  if (halves[newer].used + size > halves[newer].records.size()) halves[newer ^= 1].used = 0;
  Half& half = halves[newer];
  encode_record(record, std::as_bytes(std::span(name)), std::as_bytes(std::span(text)), [&half](RawBytes piece) {
    std::memcpy(&half.records[half.used], piece.data(), piece.size());
    half.used += piece.size();
  });
}

template <std::size_t Index>
int create_program(Address program, const char* text, const char* name, int count, Address headers, Address names) {
  const int result =
      reinterpret_cast<CreateProgram>(real_functions[Index].load())(program, text, name, count, headers, names);
  if (result == 0 && text != nullptr) keep(name != nullptr && *name != 0 ? name : "default_program", text);
  return result;
}

}  // namespace

void* wrap_nvrtc(void* function) {
  constexpr std::array<CreateProgram, real_functions.size()> kWrappers{create_program<0>, create_program<1>,
                                                                       create_program<2>, create_program<3>};
  if (function == nullptr || is_agents_own(function) || !may_record()) return function;
  for (std::size_t index = 0; index < kWrappers.size(); index++) {
    void* owner = nullptr;
    if (real_functions[index].compare_exchange_strong(owner, function) || owner == function)
      return reinterpret_cast<void*>(kWrappers[index]);
  }
  return function;
}

void hook_nvrtc_imports() {
  wrap_imports(
      "libnvrtc.so", [](const char* name) { return std::strcmp(name, kNvrtcCreateProgram) == 0; },
      [](const char*, void* function) { return wrap_nvrtc(function); });
}

void write_compiled_sources(RecordFile& file) {
  if (!lock.try_lock()) return;
  const std::scoped_lock guard(std::adopt_lock, lock);
  for (const Half& half : halves) file.add_encoded({half.records.data(), half.used});
}

}  // namespace warpsight::agent
