#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "base/named_enum.h"
#include "core/model/collective.h"
#include "core/model/coordinates.h"
#include "core/model/fault_kind.h"
#include "core/model/tensor.h"

// What the agent knew of the host at one moment: its threads, and the flight recorder's contents.
namespace warpsight {

enum class Language : std::uint8_t { kNative, kPython };
constexpr auto names_of(Language) { return enum_names("native", "python"); }

// The agent's records number these three in the same order. A later agent's values are unknown.
enum class ThreadState : std::uint8_t { kRunning, kBlocked, kInDriver, kPaced, kUnknown };
constexpr auto names_of(ThreadState) { return enum_names("running", "blocked", "in-driver", "paced", "unknown"); }

enum class MemoryKind : std::uint8_t { kDevice, kManaged, kPinned, kStreamOrdered, kMapped, kProtected, kUnknown };
constexpr auto names_of(MemoryKind) {
  return enum_names("device", "managed", "pinned", "stream-ordered", "mapped", "protected", "unknown");
}

enum class Recording : std::uint8_t { kOn, kOff, kUnderTool, kLoadedLate, kUnknown };
constexpr auto names_of(Recording) { return enum_names("on", "off", "under-tool", "loaded-late", "unknown"); }

struct HostFrame {
  Language language = Language::kNative;
  std::optional<std::string> function;
  std::optional<std::string> file;
  std::optional<std::uint32_t> line;
  std::optional<std::string> module;  // The path of a native frame's program or library.
  std::uint64_t offset = 0;           // Its address in that file, as addr2line takes it.
  bool inlined = false;
  bool library = false;
  // Of `file` while the program ran. It is 0 if the file had changed since the program started.
  std::optional<std::uint64_t> file_size{};  // NOLINT(readability-redundant-member-init): so that it may be left out.

  auto operator<=>(const HostFrame&) const = default;
};

// Innermost first.
using HostStack = std::vector<HostFrame>;

struct HostState {
  // Places in `stacks` and `kernel_names`. The first of each is empty, for what is unknown.
  using StackIndex = std::uint32_t;
  using NameIndex = std::uint32_t;

  struct Thread {
    std::int32_t id = 0;
    std::string name;
    ThreadState state = ThreadState::kUnknown;
    std::string call;
    std::uint64_t call_milliseconds = 0;
    bool is_inferred = false;
    StackIndex stack = 0;
  };

  struct Stream {
    std::uint32_t number = 0;
    std::uint64_t handle = 0;  // 1 is the legacy default stream, and 2 a thread's own.
    std::int32_t device = -1;
    std::int32_t thread = 0;
    std::uint64_t launches = 0;
    std::uint64_t finished_serial = 0;    // All its work up to here had finished.
    std::uint64_t unfinished_serial = 0;  // If not 0, some of its work up to here had not.
    bool is_blocking = false;             // It and the legacy default stream wait for each other.
  };

  // The stream was told to wait for an event, after the work with this serial number had been queued on any stream.
  struct StreamWait {
    std::uint64_t handle = 0;  // With 0, any stream may have waited until then.
    std::uint64_t serial = 0;
  };

  struct KernelCall {
    NameIndex name = 0;
    StackIndex stack = 0;
    Dim3 grid_dim;
    Dim3 block_dim;
    std::uint32_t shared_bytes = 0;
    std::uint64_t argument_digest = 0;
    std::int32_t thread = 0;
    NameIndex autograd_node = 0;  // Its mangled class.
    StackIndex forward_stack = 0;
  };

  struct Launch {
    KernelCall call;  // Of a graph, only the stack and the thread.
    std::uint64_t serial = 0;
    std::uint64_t age_milliseconds = 0;
    std::uint32_t stream = 0;
    std::optional<std::uint32_t> graph;       // 0 for one that the recorder does not know.
    std::array<std::uint64_t, 4> pointers{};  // Some words of its arguments that could be pointers, or zeros.
  };

  struct Graph {
    std::uint32_t number = 0;
    std::uint64_t handle = 0;  // Of an executable graph; 0 if none is left.
    StackIndex stack = 0;
    std::uint64_t launches = 0;
    std::uint32_t kernel_count = 0;
    std::vector<KernelCall> kernels;  // The oldest may have been dropped.
  };

  struct NodeChange {
    KernelCall call;
    std::uint32_t graph = 0;  // 0 if it could be any.
  };

  // A part of PyTorch's pool. Its times are the serial numbers of the last work that had been queued.
  struct Tensor {
    std::uint64_t address = 0;
    std::uint64_t size = 0;
    TensorForm form;
    std::uint64_t stream_handle = 0;
    std::uint64_t born = 0;
    StackIndex stack = 0;
    std::optional<std::uint64_t> freed;
    StackIndex freeing_stack = 0;
    std::optional<TensorValues> values;  // Read only at a fault, for the kernel's arguments.
  };

  // What the program gave NVRTC.
  struct CompiledSource {
    std::string name;
    std::string text;
  };

  struct Allocation {
    std::uint64_t address = 0;
    std::uint64_t size = 0;
    MemoryKind kind = MemoryKind::kDevice;
    StackIndex stack = 0;
    std::optional<StackIndex> freeing_stack;
    std::uint64_t born = 0;  // As a tensor's.
  };

  // A tensor or a block that a finding is about. A block has a form only if a kernel's pointer gave it a type.
  struct CheckedMemory {
    Tensor array;
    MemoryKind kind = MemoryKind::kDevice;
    bool is_tensor = false;
    std::optional<std::uint32_t> argument;
  };

  // What `--check` has just found.
  struct Finding {
    FaultKind kind = FaultKind::kUnknown;
    std::uint64_t address = 0;
    std::uint64_t count = 0;
    std::uint64_t serial = 0;  // Of the last work that had been queued when it was found.
    StackIndex stack = 0;
    std::string call;
    bool was_there_before = false;
    std::optional<Launch> launch;
    std::vector<CheckedMemory> memory;  // Its subject, and then the launch's inputs.
  };

  Recording recording = Recording::kUnknown;
  bool has_unknown_python = false;
  std::uint64_t launch_count = 0;
  std::uint64_t forgotten_launches = 0;
  std::uint64_t synchronised_serial = 0;
  std::uint64_t unlisted_allocations = 0;
  std::vector<HostFrame> frames;
  std::vector<std::vector<std::uint32_t>> stacks{{}};  // Places in `frames`.
  std::vector<std::string> kernel_names{""};
  std::vector<Thread> threads;               // By id, the main thread first.
  std::vector<std::vector<Thread>> samples;  // The same at earlier moments, if it was watched. Not kept in snapshots.
  std::vector<Stream> streams;
  std::vector<Launch> launches;  // Oldest first.
  std::vector<Graph> graphs;
  std::vector<Allocation> allocations;  // The live ones by address, then the freed, oldest first.
  std::uint64_t unlisted_tensors = 0;
  std::vector<Tensor> tensors;  // The freed, oldest first, and then the live ones.
  std::vector<StreamWait> waits;
  std::vector<NodeChange> node_changes;
  std::vector<CompiledSource> compiled_sources;
  std::int64_t time = 0;  // Of the reading, in milliseconds since 1970.
  std::vector<RecordedCommunicator> communicators;
  std::optional<Finding> finding;  // Not kept in snapshots: its report is saved instead.

  // An index that is out of range gives an empty one.
  HostStack stack(StackIndex index) const;
  std::string_view kernel_name(NameIndex index) const;

  const Stream* stream(std::uint32_t number) const;
  const Graph* graph(std::uint32_t number) const;
  const Launch* launch(std::uint64_t serial) const;
  bool is_known_finished(const Launch& launch) const;
  // The one that had the address when that work was queued.
  const Tensor* tensor_at(std::uint64_t address, std::uint64_t serial) const;
  // Whether the stream may have been told to wait for anything between the queueing of those two.
  bool may_have_waited(std::uint64_t handle, std::uint64_t from, std::uint64_t to) const;
};

}  // namespace warpsight
