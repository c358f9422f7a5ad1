#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

// What the agent knows of the host. It answers kReadHost with a file of records, each a Header, one of these structs,
// and then any text or list that the struct names. A struct without those may grow at its end; anything else that is
// new needs a new tag, which older readers skip.
namespace warpsight::protocol {

// Names a text, a Python frame or a stack. 0 is none, and an old one may have been dropped.
using RecordId = std::uint64_t;

enum class Tag : std::uint32_t {
  kSummary,
  kText,
  kPythonFrame,
  kStack,
  kThread,
  kStream,
  kLaunch,
  kGraph,
  kGraphNode,
  kAllocation,
  kTensor,
  kStreamWait,
  kNodeChange,
  kCompiledSource,
  kCommunicator,
  kPeer,
  kCollective,
  kFinding,
  kFindingMemory,
};

struct Header {
  Tag tag;
  std::uint32_t size;  // Of all that follows.
};

enum class Recording : std::uint32_t { kOn, kOff, kUnderTool, kLoadedLate };

struct SummaryRecord {
  static constexpr Tag kTag = Tag::kSummary;
  std::int64_t now;  // Milliseconds, as are all times here.
  std::uint64_t launches;
  std::uint64_t forgotten_launches;
  std::uint64_t synchronised_serial;
  std::uint64_t unlisted_allocations;
  Recording recording;
  std::uint32_t has_unknown_python;
  std::uint64_t unlisted_tensors;
  std::int64_t wall_clock;  // `now`, counted from 1970.
};

// Then the text.
struct TextRecord {
  static constexpr Tag kTag = Tag::kText;
  RecordId id;
};

// Then the function's name and the file's, in UTF-8.
struct PythonFrameRecord {
  static constexpr Tag kTag = Tag::kPythonFrame;
  RecordId id;
  std::uint32_t line;
  std::uint32_t name_size;
};

// Then an address within each native frame's instruction, and the id of each Python frame; both innermost first.
struct StackRecord {
  static constexpr Tag kTag = Tag::kStack;
  RecordId id;
  std::uint64_t native_count;
};

enum class ThreadState : std::uint32_t { kRunning, kBlocked, kInDriver, kPaced };

struct ThreadRecord {
  static constexpr Tag kTag = Tag::kThread;
  RecordId stack;
  std::int64_t call_start;
  std::int32_t id;
  ThreadState state;
  std::uint64_t is_inferred;
  std::array<char, 16> name;
  std::array<char, 32> call;
};

// All queued work has a serial number, across streams.
struct StreamRecord {
  static constexpr Tag kTag = Tag::kStream;
  std::uint64_t number;
  std::uint64_t handle;
  std::uint64_t launches;
  std::uint64_t finished_serial;    // All up to here has finished.
  std::uint64_t unfinished_serial;  // If not 0, the work up to here had not all finished just now.
  std::int32_t device;
  std::int32_t thread;        // For a thread's own default stream.
  std::uint64_t is_blocking;  // It and the legacy default stream wait for each other.
};

// The stream was told to wait for an event. Stream 0 stands for all earlier waits, which have been dropped.
struct StreamWaitRecord {
  static constexpr Tag kTag = Tag::kStreamWait;
  std::uint64_t handle;
  std::uint64_t serial;  // Of the last work that had been queued on any stream.
};

struct KernelCall {
  RecordId name;
  RecordId stack;
  std::uint64_t argument_digest;  // 0 if unknown.
  std::array<std::uint32_t, 3> grid;
  std::array<std::uint32_t, 3> block;
  std::uint32_t shared_bytes;
  std::int32_t thread;
};

// The step of PyTorch's backward pass that a thread is working on.
struct AutogradNode {
  RecordId name;            // Its class, mangled.
  RecordId backward_stack;  // Where the pass was started.
  RecordId forward_stack;   // Where the first tensor after this node was made.
};

// The driver puts a GPU's memory above 4 GiB, among the program's own addresses.
constexpr bool could_be_pointer(std::uint64_t word) { return word >> 32 != 0 && word >> 48 == 0; }

// Some words among a kernel's arguments that could be pointers, or zeros.
using Pointers = std::array<std::uint64_t, 4>;

struct LaunchRecord {
  static constexpr Tag kTag = Tag::kLaunch;
  KernelCall call;  // Of a graph, only the stack and the thread.
  std::uint64_t serial;
  std::int64_t time;
  std::uint32_t stream;
  std::uint32_t graph;
  std::uint64_t is_graph;
  Pointers pointers;
  AutogradNode node;
};

struct GraphRecord {
  static constexpr Tag kTag = Tag::kGraph;
  std::uint64_t handle;  // Of the executable graph.
  RecordId stack;        // Where it was instantiated.
  std::uint64_t launches;
  std::uint32_t number;
  std::uint32_t kernel_count;
};

struct GraphNodeRecord {
  static constexpr Tag kTag = Tag::kGraphNode;
  KernelCall call;
  std::uint64_t graph;
  AutogradNode node;
};

// A graph's kernel was given other parameters.
struct NodeChangeRecord {
  static constexpr Tag kTag = Tag::kNodeChange;
  KernelCall call;
  std::uint64_t graph;  // 0 if the call named only the node.
};

// Then the name that the program gave NVRTC for a source, and its text.
struct CompiledSourceRecord {
  static constexpr Tag kTag = Tag::kCompiledSource;
  std::uint64_t name_size;
};

enum class MemoryKind : std::uint32_t { kDevice, kManaged, kPinned, kStreamOrdered, kMapped, kProtected };

struct AllocationRecord {
  static constexpr Tag kTag = Tag::kAllocation;
  std::uint64_t address;
  std::uint64_t size;
  RecordId stack;
  RecordId freeing_stack;
  MemoryKind kind;
  std::uint32_t is_freed;
  std::uint64_t born;  // The serial number of the last work that had been queued.
};

// c10::MemoryFormat, and then ours.
enum class TensorLayout : std::uint8_t { kContiguous, kChannelsLast = 2, kChannelsLast3d, kStrided, kTooLong };

struct TensorShape {
  std::uint8_t type;  // c10::ScalarType plus one. With 0, nothing is known.
  TensorLayout layout;
  std::uint8_t rank;
  std::array<std::uint8_t, 29> numbers;  // In LEB128: the sizes, and then any strides.
};

// A part of PyTorch's pool. Its times are the serial numbers of the last work that had been queued.
struct TensorRecord {
  static constexpr Tag kTag = Tag::kTensor;
  std::uint64_t address;
  std::uint64_t size;  // Rounded up.
  std::uint64_t stream_handle;
  std::uint64_t born;
  RecordId stack;
  TensorShape shape;
  std::uint64_t freed;
  RecordId freeing_stack;
  std::uint64_t is_freed;
};

enum class CollectiveKind : std::uint8_t {
  kAllReduce,
  kReduce,
  kBroadcast,
  kReduceScatter,
  kAllGather,
  kAllToAll,
  kGather,
  kScatter,
  kSend,
  kReceive
};

struct Collective {
  std::uint64_t count;
  RecordId stack;
  std::int32_t peer;  // Or the root, or -1.
  CollectiveKind kind;
  std::uint8_t type;         // ncclDataType_t
  std::int8_t operation;     // ncclRedOp_t, or -1.
  std::uint8_t joins_group;  // It is in one NCCL group with its thread's call before.
};

struct CommunicatorRecord {
  static constexpr Tag kTag = Tag::kCommunicator;
  std::uint64_t id;
  std::uint64_t collectives;  // All so far, without sends and receives.
  std::uint32_t number;
  std::uint32_t rank;
  std::uint32_t size;
  std::uint32_t has_lost_count;  // A table was full.
};

struct PeerRecord {
  static constexpr Tag kTag = Tag::kPeer;
  std::uint32_t communicator;
  std::int32_t peer;
  std::uint64_t sends;
  std::uint64_t receives;
};

// Oldest first.
struct CollectiveRecord {
  static constexpr Tag kTag = Tag::kCollective;
  Collective call;
  std::uint64_t communicator;
  std::uint64_t order;  // Among the calls on all communicators.
  std::uint64_t stream_handle;
  std::uint64_t serial;  // Of the last work that was queued before its own.
  std::int64_t time;
};

constexpr std::uint64_t mixed(std::uint64_t hash, std::uint64_t word) {
  const std::uint64_t product = (hash ^ word) * 0x9e3779b97f4a7c15;
  return product ^ (product >> 29);
}

// The agent digests a launch's arguments, and a report those of a running kernel, to tell launches apart.
class ArgumentDigest {
 public:
  static constexpr std::size_t kMostArguments = 24;
  static constexpr std::size_t kMostBytesEach = 256;

  void add(const void* argument, std::size_t size) {
    const auto* bytes = static_cast<const unsigned char*>(argument);
    std::size_t left = std::min(size, kMostBytesEach);
    std::uint64_t word = 0;
    for (; left >= sizeof word; bytes += sizeof word, left -= sizeof word) {
      std::memcpy(&word, bytes, sizeof word);
      add_word(word);
      if (could_be_pointer(word)) add_pointer(word);
    }
    for (word = 0; left > 0;) word = word << 8 | bytes[--left];
    add_word(word);
  }

  std::uint64_t value() const { return sum_ | 1; }
  const Pointers& pointers() const { return pointers_; }

 private:
  void add_word(std::uint64_t word) { sum_ += mixed(salt_ += 0xd6e8feb86659fd93, word) << 1; }

  // Two 32-bit sizes side by side look like a low address, so a higher word may take such a one's place.
  void add_pointer(std::uint64_t word) {
    std::uint64_t& lowest = *std::ranges::min_element(pointers_);
    if (lowest >> 44 == 0 && word > lowest) lowest = word;
  }

  Pointers pointers_{};
  std::uint64_t sum_ = 0;
  std::uint64_t salt_ = 0;
};

}  // namespace warpsight::protocol
