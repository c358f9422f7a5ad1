#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/cubin/frame.h"
#include "core/model/fault_kind.h"
#include "core/model/host_state.h"
#include "core/model/memory.h"

// What the analyses find, as plain data. The members are the JSON fields, which docs/report.md describes.
namespace warpsight {

// A number that text and JSON show in hexadecimal.
enum class Hex : std::uint64_t {};

enum class WaitKind : std::uint8_t {
  kBlockBarrier,
  kNamedBarrier,
  kClusterBarrier,
  kWarpSync,
  kMbarrier,
  kPoll,
  kEmptyLoop,
  kUnknown
};
constexpr auto names_of(WaitKind) {
  return enum_names("block-barrier", "named-barrier", "cluster-barrier", "warp-sync", "mbarrier", "poll", "empty-loop",
                    "unknown");
}

enum class VerdictKind : std::uint8_t {
  kRunning,
  kProgressing,
  kDeadlock,
  kBarrierWait,
  kEndlessLoop,
  kPolling,
  kMbarrierWait,
  kGpuIdle,
  kHostStuck,
  kContextFailed,
  kUnreadable,
  kNotRead,
  kInCollective,
  kUnknown
};
constexpr auto names_of(VerdictKind) {
  return enum_names("running", "progressing", "deadlock", "barrier-wait", "endless-loop", "polling", "mbarrier-wait",
                    "gpu-idle", "host-stuck", "context-failed", "unreadable", "not-read", "in-collective", "unknown");
}

// Of an address to a block of memory.
enum class Relation : std::uint8_t { kInside, kPastEnd, kBeforeStart };
constexpr auto names_of(Relation) { return enum_names("inside", "past-end", "before-start"); }

struct Group {
  std::uint64_t warps = 0;
  std::uint64_t threads = 0;
  std::optional<WaitKind> waiting_at;
  bool callers_sampled = false;
  bool callers_known = true;
  Dim3 block_idx;  // The group's first thread.
  Dim3 thread_idx;
  std::vector<Frame> frames;

  bool operator==(const Group&) const = default;
};

// One place in the host's code from which a kernel may have come.
struct LaunchSite {
  HostStack frames;  // For a kernel of a graph, where it was captured or added.
  std::int32_t thread = 0;
  std::optional<std::string> stream;
  std::optional<std::uint32_t> graph;
  HostStack graph_frames;  // Where that graph was launched.
  double seconds_ago = 0;
  std::uint64_t serial = 0;
  bool node_changed = false;  // `frames` are where the graph's kernel was given these parameters.
  std::optional<std::string> autograd_node;
  HostStack forward_frames;                  // Inferred.
  std::vector<std::string> compiled_values;  // The model's values that torch.compile fused into the kernel.
  std::optional<HostFrame> compiled_from;    // Inferred.

  bool operator==(const LaunchSite&) const = default;
};

struct EarlierLaunch {
  std::optional<std::string> kernel;
  std::optional<std::uint32_t> graph;  // Set if it was a whole graph.
  HostStack frames;

  bool operator==(const EarlierLaunch&) const = default;
};

// Work on another stream that may have run at the same time, and has a pointer into the same tensor or block.
struct ConcurrentLaunch {
  std::optional<std::string> kernel;
  std::string stream;
  HostStack frames;
  Hex address{};

  bool operator==(const ConcurrentLaunch&) const = default;
};

struct Origin {
  bool certain = false;
  std::optional<std::string> doubt;
  std::vector<LaunchSite> sites;      // The likeliest first; never empty.
  std::vector<EarlierLaunch> before;  // On the stream of the first site, the latest first.
  std::vector<ConcurrentLaunch> beside;

  bool operator==(const Origin&) const = default;
};

// The tensor that was given another's memory while a kernel that uses the first was queued on another stream.
struct Successor {
  std::optional<std::string> type;
  std::optional<TensorIndex> shape;
  HostStack made_at;

  bool operator==(const Successor&) const = default;
};

// What an address has to do with a tensor that was alive when the kernel was launched.
struct TensorNote {
  Relation relation{};
  std::uint64_t distance = 0;
  Hex base{};
  std::uint64_t size = 0;
  std::optional<std::string> type;
  std::optional<TensorIndex> shape;
  HostStack made_at;
  std::optional<HostStack> freed_at;
  bool is_new = false;  // Nothing that was queued before the kernel can have written to it.
  std::optional<TensorValues> values;
  std::optional<Successor> given_to;

  bool operator==(const TensorNote&) const = default;
};

// What an address has to do with the nearest block that the program allocated.
struct MemoryNote {
  Hex address{};
  Relation relation{};
  std::uint64_t distance = 0;
  Hex base{};
  std::uint64_t size = 0;
  MemoryKind kind{};
  std::optional<std::string> pool;
  HostStack allocated_at;
  std::optional<HostStack> freed_at;
  std::optional<TensorNote> tensor;
  std::optional<std::uint32_t> argument;  // Which of the kernel's points into that tensor or block.
  bool may_have_wrapped = false;          // With an index of more than 32 bits it would lie inside, or just before.

  bool operator==(const MemoryNote&) const = default;
};

struct Kernel {
  std::optional<std::string> name;
  std::optional<std::string> full_name;
  std::optional<std::string> mangled;
  std::uint32_t device = 0;
  std::uint64_t grid_id = 0;
  std::optional<Dim3> grid_dim;
  std::optional<Dim3> block_dim;
  std::vector<Group> groups;
  std::optional<Origin> launch;

  bool operator==(const Kernel&) const = default;
};

struct Access {
  AccessKind operation{};
  Space space{};
  std::optional<std::uint32_t> size;

  bool operator==(const Access&) const = default;
};

struct Assertion {
  std::optional<std::string> text;
  std::optional<std::string> file;
  std::optional<std::uint32_t> line;

  bool operator==(const Assertion&) const = default;
};

struct Argument {
  std::optional<std::string> type;
  std::string value;
  std::vector<MemoryNote> memory;
  std::vector<std::uint64_t> words;  // Those of the value that could be pointers. Not in the JSON.

  bool operator==(const Argument& other) const {
    return type == other.type && value == other.value && memory == other.memory;
  }
};

struct ListedInstruction {
  std::uint64_t offset = 0;
  std::string text;

  bool operator==(const ListedInstruction&) const = default;
};

// What only a fault that `--check` has found has.
struct Finding {
  std::uint64_t count = 0;  // Of bytes, or for a leak of blocks.
  std::optional<std::string> call;
  HostStack frames;  // Where it was found.
  bool was_there_before = false;
  std::vector<EarlierLaunch> users;
  std::vector<MemoryNote> inputs;

  bool operator==(const Finding&) const = default;
};

struct Fault {
  FaultKind kind = FaultKind::kUnknown;
  std::string reason;
  std::uint32_t device = 0;
  std::optional<Hex> context;
  std::uint64_t warps = 0;
  bool warp_exited = false;
  std::optional<std::string> kernel;
  std::optional<std::string> mangled;
  std::optional<std::uint64_t> grid_id;
  std::optional<Dim3> block_idx;
  std::optional<Dim3> thread_idx;
  bool thread_is_exact = false;
  std::optional<Dim3> guessed_thread;
  std::optional<std::uint64_t> threads;  // How many failed, where each failing thread says so itself.
  std::vector<Frame> frames;
  std::optional<std::string> instruction;
  std::optional<Access> access;
  std::optional<Hex> address;
  std::optional<Hex> page;
  std::vector<Hex> address_sources;  // The pointers among the arguments from which the address may have been computed.
  std::optional<MemoryNote> memory;
  std::optional<MemoryNote> computed_from;  // On that pointer, if there is only one.
  std::optional<Origin> launch;
  std::optional<Assertion> assertion;
  std::optional<std::vector<Argument>> arguments;
  std::vector<ListedInstruction> disassembly;
  std::optional<Finding> finding;
  std::vector<std::string> notes;

  bool operator==(const Fault&) const = default;
};

struct Mbarrier {
  std::uint32_t phase = 0;
  std::uint32_t expected_arrivals = 0;
  std::uint32_t pending_arrivals = 0;
  std::int64_t pending_bytes = 0;

  bool operator==(const Mbarrier&) const = default;
};

// Threads of one block that do the same thing in a hang.
struct Party {
  std::optional<WaitKind> waiting_at;
  Dim3 block_idx;
  std::vector<std::uint32_t> warp_indexes;
  std::uint64_t threads = 0;
  std::optional<std::uint32_t> barrier;
  std::optional<std::uint32_t> barrier_threads;
  std::optional<Space> space;
  std::optional<Hex> address;
  std::optional<Hex> value;
  std::optional<MemoryNote> memory;
  std::optional<Mbarrier> mbarrier;
  std::vector<Frame> frames;

  bool operator==(const Party&) const = default;
};

struct Verdict {
  VerdictKind kind = VerdictKind::kUnknown;
  std::string summary;
  std::optional<std::string> file;
  std::optional<std::uint32_t> line;
  std::uint32_t looks = 1;
  std::optional<std::string> kernel;
  std::optional<std::uint32_t> device;
  std::optional<std::uint64_t> grid_id;
  std::uint64_t resident_blocks = 0;
  std::uint64_t waiting_blocks = 0;
  std::vector<Party> waits;
  std::vector<Party> awaited;

  bool operator==(const Verdict&) const = default;
};

// Threads of the host that have the same stack.
struct HostThreads {
  std::vector<std::int32_t> ids;
  std::string name;
  ThreadState state = ThreadState::kUnknown;
  std::optional<std::string> call;
  std::optional<double> call_seconds;
  bool inferred = false;
  HostStack frames;

  bool operator==(const HostThreads&) const = default;
};

// A line of the user's at which a thread was found, when the host was sampled.
struct HostPlace {
  std::int32_t thread = 0;
  std::uint32_t samples = 0;
  std::uint32_t of_samples = 0;
  ThreadState state = ThreadState::kUnknown;  // As in most of those samples, and so are the other two.
  std::optional<std::string> call;
  HostStack frames;

  bool operator==(const HostPlace&) const = default;
};

}  // namespace warpsight

template <>
struct std::formatter<warpsight::Hex> : std::formatter<std::string> {
  auto format(warpsight::Hex number, std::format_context& context) const {
    return std::formatter<std::string>::format(std::format("{:#x}", raw(number)), context);
  }
};
