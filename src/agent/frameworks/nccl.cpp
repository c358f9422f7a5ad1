#include "agent/frameworks/nccl.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "agent/frameworks/autograd.h"
#include "agent/intercept/loaded_object.h"
#include "agent/recorder/collectives.h"
#include "agent/recorder/recording.h"

namespace warpsight::agent {
namespace {

using protocol::CollectiveKind;

constexpr const char* kLibrary = "libnccl.so";
constexpr int kNone = -1;
constexpr int kInProgress = 7;

struct UniqueId {
  std::array<std::uint64_t, 16> words;

  std::uint64_t digest() const {
    std::uint64_t hash = 1;
    for (const std::uint64_t word : words) hash = protocol::mixed(hash, word);
    return hash;
  }
};

// The places of a call's arguments in nccl.h. The type follows the count, and the stream the communicator.
struct Layout {
  const char* name;
  CollectiveKind kind;
  int count;
  int operation;
  int peer;
  int communicator;
};
constexpr std::array kCollectives{
    Layout{"ncclAllReduce", CollectiveKind::kAllReduce, 2, 4, kNone, 5},
    Layout{"ncclReduce", CollectiveKind::kReduce, 2, 4, 5, 6},
    Layout{"ncclBcast", CollectiveKind::kBroadcast, 1, kNone, 3, 4},
    Layout{"ncclBroadcast", CollectiveKind::kBroadcast, 2, kNone, 4, 5},
    Layout{"ncclReduceScatter", CollectiveKind::kReduceScatter, 2, 4, kNone, 5},
    Layout{"ncclAllGather", CollectiveKind::kAllGather, 2, kNone, kNone, 4},
    Layout{"ncclAlltoAll", CollectiveKind::kAllToAll, 2, kNone, kNone, 4},
    Layout{"ncclGather", CollectiveKind::kGather, 2, kNone, 4, 5},
    Layout{"ncclScatter", CollectiveKind::kScatter, 2, kNone, 4, 5},
    Layout{"ncclSend", CollectiveKind::kSend, 1, kNone, 3, 4},
    Layout{"ncclRecv", CollectiveKind::kReceive, 1, kNone, 3, 4},
};

// Each wrapper has its own. A second NCCL in the process is left alone.
template <auto Key>
constinit std::atomic<void*> real_function = nullptr;

template <auto Key, typename... Arguments>
int call_real(Arguments... arguments) {
  return reinterpret_cast<int (*)(Arguments...)>(real_function<Key>.load())(arguments...);
}

// The program is about to use the communicator, so it is ready, and NCCL only reads two of its fields.
void ask_place(Address handle, protocol::NcclPlace& place) {
  const auto library = LoadedObject::only_named(kLibrary);
  const auto ask = [&](const char* name, std::uint32_t& answer) {
    void* function = library ? library->find_export(name) : nullptr;
    return function != nullptr && reinterpret_cast<int (*)(Address, void*)>(function)(handle, &answer) == 0;
  };
  if (!ask("ncclCommUserRank", place.rank) || !ask("ncclCommCount", place.size)) place = {0, 0, 1};
}

// All of their arguments are words, and none has more than these. Those that a call lacks are passed on unread.
template <std::size_t Index>
int on_collective(Address a, Address b, Address c, Address d, Address e, Address f, Address g, Address h) {
  constexpr Layout kLayout = kCollectives[Index];
  const std::array words{a, b, c, d, e, f, g, h};
  const auto number = [&words](int place) { return place == kNone ? kNone : static_cast<int>(words[place]); };
  if (is_recording()) {
    const protocol::Collective call{words[kLayout.count],
                                    store_users_stack(address_of(__builtin_frame_address(0))),
                                    number(kLayout.peer),
                                    kLayout.kind,
                                    static_cast<std::uint8_t>(number(kLayout.count + 1)),
                                    static_cast<std::int8_t>(std::min(number(kLayout.operation), INT8_MAX)),
                                    0};
    record_collective(words[kLayout.communicator], call, words[kLayout.communicator + 1], ask_place);
  }
  const int result = call_real<Index>(a, b, c, d, e, f, g, h);
  note_nccl_returned();
  return result;
}

enum class Other : std::uint8_t { kInit, kInitConfig, kInitScalable, kSplit, kDestroy, kAbort, kGroupStart, kGroupEnd };

template <Other Which, typename... Arguments>
int make_communicator(protocol::NcclPlace place, Address made, Arguments... arguments) {
  if (place.size != 0) note_joining(place);
  const int result = call_real<Which>(arguments...);
  if (is_recording() && (result == 0 || result == kInProgress)) record_communicator(made, place);
  return result;
}

int on_init(Address made, std::uint32_t size, UniqueId id, std::uint32_t rank) {
  return make_communicator<Other::kInit>({id.digest(), rank, size}, made, made, size, id, rank);
}

int on_init_config(Address made, std::uint32_t size, UniqueId id, std::uint32_t rank, Address config) {
  return make_communicator<Other::kInitConfig>({id.digest(), rank, size}, made, made, size, id, rank, config);
}

int on_init_scalable(Address made, std::uint32_t size, std::uint32_t rank, int count, Address ids, Address config) {
  const std::uint64_t id = load<UniqueId>(OwnMemory(), ids).digest();
  return make_communicator<Other::kInitScalable>({id, rank, size}, made, made, size, rank, count, ids, config);
}

int on_split(Address parent, int colour, int key, Address made, Address config) {
  const std::uint64_t id = id_of_split(parent, colour);
  return make_communicator<Other::kSplit>({colour >= 0 ? id : 0, 0, 0}, made, parent, colour, key, made, config);
}

template <Other Which>
int on_end(Address handle) {
  if (is_recording()) record_end_of_communicator(handle);
  return call_real<Which>(handle);
}

int on_group_start() {
  record_group_start();
  return call_real<Other::kGroupStart>();
}

int on_group_end() {
  record_group_end();
  const int result = call_real<Other::kGroupEnd>();
  note_nccl_returned();
  return result;
}

template <typename Visit>
void for_each_hook(Visit visit) {
  [&]<std::size_t... Index>(std::index_sequence<Index...>) {
    (visit(kCollectives[Index].name, real_function<Index>, on_collective<Index>), ...);
  }(std::make_index_sequence<kCollectives.size()>());
  visit("ncclCommInitRank", real_function<Other::kInit>, on_init);
  visit("ncclCommInitRankConfig", real_function<Other::kInitConfig>, on_init_config);
  visit("ncclCommInitRankScalable", real_function<Other::kInitScalable>, on_init_scalable);
  visit("ncclCommSplit", real_function<Other::kSplit>, on_split);
  visit("ncclCommDestroy", real_function<Other::kDestroy>, on_end<Other::kDestroy>);
  visit("ncclCommAbort", real_function<Other::kAbort>, on_end<Other::kAbort>);
  visit("ncclGroupStart", real_function<Other::kGroupStart>, on_group_start);
  visit("ncclGroupEnd", real_function<Other::kGroupEnd>, on_group_end);
}

}  // namespace

bool is_nccl_name(const char* name) { return name[0] == 'n' && name[1] == 'c' && name[2] == 'c' && name[3] == 'l'; }

void* wrap_nccl(const char* name, void* function) {
  if (function == nullptr || is_agents_own(function) || !may_record()) return function;
  void* chosen = function;
  for_each_hook([&](const char* hooked, std::atomic<void*>& real, auto* wrapper) {
    void* owner = nullptr;
    if (std::strcmp(name, hooked) == 0 && (real.compare_exchange_strong(owner, function) || owner == function))
      chosen = reinterpret_cast<void*>(wrapper);
  });
  return chosen;
}

void hook_nccl_imports() {
  static constinit std::atomic<std::size_t> objects_seen = 0;
  std::size_t objects = 0;
  LoadedObject::for_each([&objects](const LoadedObject&) { objects++; });
  if (objects_seen.exchange(objects) != objects) wrap_imports(kLibrary, is_nccl_name, wrap_nccl);
}

}  // namespace warpsight::agent
