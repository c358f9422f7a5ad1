// Turns the agent's records into a HostState.
#include <unordered_map>

#include <ranges>
#include "agent/protocol/host_records.h"
#include "base/byte_reader.h"
#include "core/cubin/names.h"
#include "core/model/host_frames.h"
#include "os/process/agent_link.h"
#include "os/symbolize/host_capture.h"
#include "os/symbolize/native_frames.h"
#include "os/symbolize/source_sizes.h"
#include "os/symbolize/tensor_records.h"

namespace warpsight {
namespace {

using namespace protocol;

constexpr std::string_view kName = "the agent's record of the host";

static_assert(raw(protocol::CollectiveKind::kReceive) == raw(warpsight::CollectiveKind::kReceive));

template <typename Enum>
Enum as_known(auto agents_value) {
  return std::min(static_cast<Enum>(agents_value), Enum::kUnknown);
}

// By the numbers of nccl.h.
warpsight::Collective collective_of(const protocol::Collective& call) {
  constexpr std::array kTypes{"int8",    "uint8",   "int32",   "uint32",   "int64",       "uint64",
                              "float16", "float32", "float64", "bfloat16", "float8_e4m3", "float8_e5m2"};
  // Each rank has its own number for an operation that the program has made.
  constexpr std::array kOperations{"sum", "product", "maximum", "minimum", "average", "custom"};
  warpsight::Collective result{as_known<warpsight::CollectiveKind>(call.kind),
                               call.count,
                               call.type < kTypes.size() ? kTypes[call.type] : std::format("of type {}", call.type),
                               {},
                               {}};
  if (call.operation >= 0)
    result.operation = kOperations[std::min<std::size_t>(call.operation, kOperations.size() - 1)];
  if (call.peer >= 0) result.peer = call.peer;
  return result;
}

class Decoder {
 public:
  explicit Decoder(const HostCapture& capture) : capture_(capture) {}

  HostState decode(HostPart part) && {
    for (const SharedBytes& sample : capture_.samples) {
      add_part(sample.view);
      state_.samples.push_back(std::exchange(state_.threads, {}));
    }
    add_part(capture_.records.view);
    if (part == HostPart::kThreads) {
      for (const Tag tag :
           {Tag::kFinding, Tag::kGraph, Tag::kGraphNode, Tag::kNodeChange, Tag::kAllocation, Tag::kTensor})
        listed_.erase(tag);
    }
    for_each<StreamRecord>([this](const StreamRecord& record) {
      state_.streams.push_back({static_cast<std::uint32_t>(record.number), record.handle, record.device, record.thread,
                                record.launches, record.finished_serial, record.unfinished_serial,
                                record.is_blocking != 0});
    });
    for_each<LaunchRecord>([&](LaunchRecord record) {
      if (part == HostPart::kThreads) record.call.stack = record.node.forward_stack = record.node.backward_stack = 0;
      state_.launches.push_back(launch_of(record));
    });
    add_communicators();
    add_graphs();
    for_each<AllocationRecord>([this](const auto& record) { add_allocation(record); });
    for_each<TensorRecord>([this](const auto& record) { state_.tensors.push_back(tensor_of(record)); });
    for_each<FindingRecord>([this](const auto& record) { add_finding(record); });
    for_each<StreamWaitRecord>([this](const auto& record) { state_.waits.push_back({record.handle, record.serial}); });
    add_compiled_sources();
    add_stacks();
    note_source_sizes(capture_.pid, state_.frames);
    sort();
    return std::move(state_);
  }

 private:
  struct RawStack {
    std::vector<std::uint64_t> native;
    std::vector<std::uint32_t> python;  // Places in the state's frames.
  };

  // Each answer of the agent has ids of its own. All share the native frames, whose names are slow to find.
  void add_part(ByteView records) {
    named_.clear();
    listed_.clear();
    stack_indexes_.clear();
    python_indexes_.clear();
    for (ByteReader reader(records, kName); !reader.at_end();) {
      const auto header = reader.read<Header>();
      const ByteView body = reader.take(header.size);
      if (header.tag == Tag::kText || header.tag == Tag::kPythonFrame || header.tag == Tag::kStack) {
        named_[{header.tag, ByteReader(body, kName).read<RecordId>()}] = body;
      } else {
        listed_[header.tag].push_back(body);
      }
    }
    for_each<SummaryRecord>([this](const auto& record) { add_summary(record); });
    for_each<ThreadRecord>([this](const auto& record) { add_thread(record); });
    // Seen from outside its pid namespace, the main thread has another id, but it is still the oldest.
    std::ranges::sort(state_.threads, {},
                      [this](const auto& one) { return std::pair(one.id != capture_.pid, one.id); });
  }

  template <typename Record, typename Visit>
  void for_each(Visit visit) {
    for (const ByteView body : listed_[Record::kTag])
      visit(ByteReader(body, kName).read_versioned<Record>(body.size()));
  }

  std::optional<ByteReader> find(Tag tag, RecordId id) const {
    const auto found = named_.find({tag, id});
    return found != named_.end() ? std::optional(ByteReader(found->second, kName)) : std::nullopt;
  }

  HostState::StackIndex stack_index(RecordId id) {
    const auto [known, is_new] = stack_indexes_.try_emplace(id);
    std::optional<ByteReader> reader = is_new ? find(Tag::kStack, id) : std::nullopt;
    if (!reader) return known->second;
    const auto record = reader->read<StackRecord>();
    RawStack& stack = raw_stacks_.emplace_back();
    while (!reader->at_end()) {
      const auto word = reader->read<std::uint64_t>();
      if (stack.native.size() < record.native_count) {
        stack.native.push_back(word);
      } else {
        const auto [frame, is_new_frame] = python_indexes_.try_emplace(word);
        stack.python.push_back(is_new_frame ? frame->second = frame_index(python_frame(word)) : frame->second);
      }
    }
    return known->second = static_cast<HostState::StackIndex>(raw_stacks_.size());
  }

  HostState::NameIndex name_index(RecordId id) {
    const auto [known, is_new] = name_indexes_.try_emplace(id);
    std::optional<ByteReader> reader = is_new ? find(Tag::kText, id) : std::nullopt;
    if (!reader) return known->second;
    reader->read<TextRecord>();
    state_.kernel_names.emplace_back(as_text(reader->take(reader->remaining())));
    return known->second = static_cast<HostState::NameIndex>(state_.kernel_names.size() - 1);
  }

  std::uint64_t age_of(std::int64_t time) const { return time < now_ ? static_cast<std::uint64_t>(now_) - time : 0; }

  // A thread of the backward pass continues the stack of the one that called backward.
  HostState::StackIndex stack_index(RecordId own, RecordId outer) {
    if (outer == 0 || stack_index(own) == 0 || stack_index(outer) == 0) return stack_index(own);
    const auto [known, is_new] = joined_indexes_.try_emplace({own, outer}, raw_stacks_.size() + 1);
    if (!is_new) return known->second;
    RawStack joined = raw_stacks_[stack_index(own) - 1];
    std::ranges::copy(raw_stacks_[stack_index(outer) - 1].python, std::back_inserter(joined.python));
    raw_stacks_.push_back(std::move(joined));
    return known->second;
  }

  HostState::KernelCall call_of(const KernelCall& call, const AutogradNode& node) {
    const auto dim3 = [](const auto& numbers) { return Dim3{numbers[0], numbers[1], numbers[2]}; };
    return {name_index(call.name),
            stack_index(call.stack, node.backward_stack),
            dim3(call.grid),
            dim3(call.block),
            call.shared_bytes,
            call.argument_digest,
            call.thread,
            name_index(node.name),
            stack_index(node.forward_stack)};
  }

  void add_summary(const SummaryRecord& record) {
    now_ = record.now;
    state_.time = record.wall_clock;
    state_.recording = as_known<warpsight::Recording>(record.recording);
    state_.has_unknown_python = record.has_unknown_python != 0;
    state_.launch_count = record.launches;
    state_.forgotten_launches = record.forgotten_launches;
    state_.synchronised_serial = record.synchronised_serial;
    state_.unlisted_allocations = record.unlisted_allocations;
    state_.unlisted_tensors = record.unlisted_tensors;
  }

  void add_thread(const ThreadRecord& record) {
    const std::string call = text_in(record.call);
    state_.threads.push_back({record.id, text_in(record.name), as_known<warpsight::ThreadState>(record.state), call,
                              call.empty() ? 0 : age_of(record.call_start), record.is_inferred != 0,
                              stack_index(record.stack)});
  }

  HostState::Launch launch_of(const LaunchRecord& record) {
    return {call_of(record.call, record.node),
            record.serial,
            age_of(record.time),
            record.stream,
            record.is_graph != 0 ? std::optional(record.graph) : std::nullopt,
            record.pointers};
  }

  void add_graphs() {
    std::map<std::uint32_t, HostState::Graph> graphs;
    for (const HostState::Launch& launch : state_.launches) {
      if (launch.graph.value_or(0) != 0) graphs[launch.graph.value_or(0)];
    }
    for_each<GraphRecord>([&](const GraphRecord& record) {
      HostState::Graph& graph = graphs[record.number];
      graph = {0, record.handle, stack_index(record.stack), graph.launches + record.launches, record.kernel_count, {}};
    });
    for_each<GraphNodeRecord>([&](const GraphNodeRecord& record) {
      const auto graph = graphs.find(static_cast<std::uint32_t>(record.graph));
      if (graph != graphs.end()) graph->second.kernels.push_back(call_of(record.call, record.node));
    });
    for_each<NodeChangeRecord>([this](const NodeChangeRecord& record) {
      state_.node_changes.push_back({call_of(record.call, {}), static_cast<std::uint32_t>(record.graph)});
    });
    for (auto& [number, graph] : graphs) {
      graph.number = number;
      state_.graphs.push_back(std::move(graph));
    }
  }

  void add_allocation(const AllocationRecord& record) {
    state_.allocations.push_back(
        {record.address, record.size, as_known<warpsight::MemoryKind>(record.kind), stack_index(record.stack),
         record.is_freed != 0 ? std::optional(stack_index(record.freeing_stack)) : std::nullopt, record.born});
  }

  HostState::Tensor tensor_of(const TensorRecord& record) {
    TensorForm form = form_of(record.shape);
    if (form.extent() > record.size) form = {};
    const std::uint64_t size = form.extent().value_or(record.size);
    return {record.address,
            size,
            std::move(form),
            record.stream_handle,
            record.born,
            stack_index(record.stack),
            record.is_freed != 0 ? std::optional(record.freed) : std::nullopt,
            stack_index(record.freeing_stack),
            {}};
  }

  void add_finding(const FindingRecord& record) {
    using enum FaultKind;
    // By FindingKind.
    constexpr std::array kKinds{kOverrun, kUseAfterFree, kInvalidFree, kBadCopy, kLeak,
                                kNan,     kInfinity,     kNan,         kUnknown};
    HostState::Finding finding{kKinds[std::min<std::size_t>(raw(record.kind), kKinds.size() - 1)],
                               record.address,
                               record.count,
                               record.serial,
                               stack_index(record.stack),
                               text_in(record.call),
                               record.kind == FindingKind::kArrivedNan};
    if (record.launch.serial != 0) finding.launch = launch_of(record.launch);
    for_each<FindingMemoryRecord>([&](const FindingMemoryRecord& part) {
      const CheckedMemory& memory = part.memory;
      TensorRecord raw_array = memory.record;
      if (memory.is_tensor == 0) raw_array.shape = {};
      HostState::Tensor array = tensor_of(raw_array);
      const ElementType* type = element_type_numbered(memory.record.shape.type - std::size_t{1});
      if (memory.is_tensor == 0 && type != nullptr)
        array.form = {std::string(type->name), TensorIndex{array.size / type->size}, {1}};
      if (memory.argument >= 0) array.values = values_of(part.tally, array.form, array.address);
      finding.memory.push_back({std::move(array), as_known<warpsight::MemoryKind>(memory.kind), memory.is_tensor != 0,
                                memory.argument >= 0 ? std::optional<std::uint32_t>(memory.argument) : std::nullopt});
    });
    state_.finding = std::move(finding);
  }

  void add_communicators() {
    std::map<std::uint64_t, RecordedCommunicator> all;
    for_each<CommunicatorRecord>([&all](const CommunicatorRecord& record) {
      all[record.number] = {record.id, record.rank, record.size, record.collectives, record.has_lost_count != 0,
                            {},        {}};
    });
    for_each<PeerRecord>([&all](const PeerRecord& record) {
      all[record.communicator].peers.push_back(
          {static_cast<std::uint32_t>(record.peer), record.sends, record.receives});
    });
    for_each<CollectiveRecord>([&](const CollectiveRecord& record) {
      const auto stream = std::ranges::find(state_.streams, record.stream_handle, &HostState::Stream::handle);
      const bool is_known = stream != state_.streams.end();
      all[record.communicator].calls.push_back(
          {collective_of(record.call), record.order, is_known ? stream->number : 0, stack_index(record.call.stack),
           state_.time - static_cast<std::int64_t>(age_of(record.time)), record.call.joins_group != 0,
           record.serial < (is_known ? stream->finished_serial : state_.synchronised_serial)});
    });
    for (RecordedCommunicator& one : std::views::values(all)) {
      std::ranges::sort(one.peers, {}, &PeerCounts::peer);
      if (one.size != 0) state_.communicators.push_back(std::move(one));
    }
  }

  void add_compiled_sources() {
    for (const ByteView body : listed_[Tag::kCompiledSource]) {
      ByteReader reader(body, kName);
      const std::string name(as_text(reader.take(reader.read<CompiledSourceRecord>().name_size)));
      state_.compiled_sources.push_back({name, std::string(as_text(reader.take(reader.remaining())))});
    }
  }

  std::uint32_t frame_index(const HostFrame& frame) {
    const auto [known, is_new] = frame_indexes_.try_emplace(frame, state_.frames.size());
    if (is_new) state_.frames.push_back(frame);
    return known->second;
  }

  HostFrame python_frame(RecordId id) const {
    HostFrame frame;
    frame.language = Language::kPython;
    std::optional<ByteReader> reader = find(Tag::kPythonFrame, id);
    if (!reader) return frame;
    const auto record = reader->read<PythonFrameRecord>();
    frame.function = as_text(reader->take(record.name_size));
    frame.file = as_text(reader->take(reader->remaining()));
    if (record.line != 0) frame.line = record.line;
    frame.library = !frame.file->starts_with('.') && is_library_source(*frame.file);
    return frame;
  }

  // nvcc gives each kernel a host function of the same name and line, which calls "__device_stub_" plus its symbol.
  void mark_kernel_stub(const std::vector<std::uint32_t>& frames) {
    constexpr std::string_view kPrefix = "__device_stub_";
    for (std::size_t at = 1; at < frames.size(); at++) {
      const std::optional<std::string>& callee = state_.frames[frames[at - 1]].function;
      HostFrame& frame = state_.frames[frames[at]];
      if (frame.library || !callee || !callee->starts_with(kPrefix)) continue;
      frame.library = demangled_name(callee->substr(kPrefix.size())) == frame.function;
    }
  }

  // Two kinds of frame only look like the user's: code that a library has made from a string, and the stub that
  // torch.compile puts in the place of a function, whose line is none of those that run.
  void mark_generated_frames(std::vector<std::uint32_t>& python) {
    const auto frame_at = [&](std::size_t at) { return state_.frames[python[at]]; };
    const bool is_compiled = std::ranges::any_of(
        python, [this](std::uint32_t index) { return is_inductor_file(state_.frames[index].file.value_or("")); });
    for (std::size_t at = python.size(); at-- > 0;) {
      if (state_.frames[python[at]].library) continue;
      HostFrame frame = frame_at(at);
      frame.library = (frame.file == "<string>" && at + 1 < python.size() && frame_at(at + 1).library) ||
                      frame.file.value_or("").starts_with("<eval_with_key>") ||
                      (is_compiled && at > 0 && is_compiled_call(frame_at(at - 1)));
      if (frame.library) python[at] = frame_index(frame);
    }
  }

  // From the interpreter's loop outwards, Python's own frames say more than the native ones.
  void add_stacks() {
    std::set<std::uint64_t> addresses;
    for (const RawStack& stack : raw_stacks_) addresses.insert(stack.native.begin(), stack.native.end());
    std::unordered_map<std::uint64_t, std::vector<std::uint32_t>> native;
    for (const auto& [address, chain] : native_frames(capture_.pid, capture_.maps, addresses)) {
      for (const HostFrame& frame : chain) native[address].push_back(frame_index(frame));
    }
    for (RawStack& stack : raw_stacks_) {
      std::vector<std::uint32_t>& frames = state_.stacks.emplace_back();
      for (const std::uint64_t address : stack.native) {
        const std::vector<std::uint32_t>& chain = native[address];
        if (!stack.python.empty() && state_.frames[chain.back()].function == "_PyEval_EvalFrameDefault") break;
        frames.insert(frames.end(), chain.begin(), chain.end());
      }
      mark_kernel_stub(frames);
      mark_generated_frames(stack.python);
      frames.insert(frames.end(), stack.python.begin(), stack.python.end());
    }
  }

  void sort() {
    std::ranges::sort(state_.launches, {}, &HostState::Launch::serial);
    std::ranges::stable_sort(state_.allocations, {}, [](const HostState::Allocation& one) {
      return one.freeing_stack ? ~std::uint64_t{0} : one.address;
    });
  }

  const HostCapture& capture_;
  std::map<std::pair<Tag, RecordId>, ByteView> named_;
  std::map<Tag, std::vector<ByteView>> listed_;
  std::unordered_map<RecordId, HostState::StackIndex> stack_indexes_;
  std::map<std::pair<RecordId, RecordId>, HostState::StackIndex> joined_indexes_;
  std::unordered_map<RecordId, HostState::NameIndex> name_indexes_;
  std::unordered_map<RecordId, std::uint32_t> python_indexes_;
  std::map<HostFrame, std::uint32_t> frame_indexes_;
  std::vector<RawStack> raw_stacks_;
  std::int64_t now_ = 0;
  HostState state_;
};

}  // namespace

HostState decode_host(const HostCapture& capture, HostPart part) { return Decoder(capture).decode(part); }

}  // namespace warpsight
