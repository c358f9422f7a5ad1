#include "core/analysis/origins.h"

#include <format>
#include <ranges>

#include "agent/protocol/host_records.h"
#include "core/analysis/arguments.h"
#include "core/analysis/memory_notes.h"
#include "core/cubin/names.h"

namespace warpsight {
namespace {

using Call = HostState::KernelCall;
using Launch = HostState::Launch;

constexpr std::size_t kMostSites = 4;
constexpr std::size_t kMostEarlier = 3;

struct Candidate {
  const Launch* launch;
  const Call* call;  // The launch's own, or that of a kernel in its graph.
  bool is_change = false;
};

std::string short_name(std::string_view mangled) { return fold_templates(demangled_name(mangled), ""); }

bool fits(const HostState& host, const Call& call, const LaunchMarks& marks) {
  const std::string_view name = host.kernel_name(call.name);
  const bool has_names = !name.empty() && marks.mangled;
  if (has_names ? name != marks.mangled : !marks.grid_dim) return false;
  return call.grid_dim == marks.grid_dim.value_or(call.grid_dim) &&
         call.block_dim == marks.block_dim.value_or(call.block_dim);
}

std::vector<Candidate> candidates_for(const HostState& host, const LaunchMarks& marks) {
  constexpr std::size_t kMostCandidates = 1 << 16;
  std::map<std::uint32_t, std::vector<const Call*>> by_graph;
  for (const HostState::Graph& graph : host.graphs) {
    for (const Call& call : graph.kernels) {
      if (fits(host, call, marks)) by_graph[graph.number].push_back(&call);
    }
  }
  // A change does not say which kernel it replaced, so it counts only if its arguments are the very ones.
  const HostState::NodeChange* change = nullptr;
  for (const HostState::NodeChange& one : host.node_changes) {
    if (fits(host, one.call, marks) && one.call.argument_digest == marks.argument_digest) change = &one;
  }
  std::vector<Candidate> all;
  for (const Launch& launch : std::views::reverse(host.launches)) {
    if (!launch.graph && fits(host, launch.call, marks)) all.push_back({&launch, &launch.call});
    if (!launch.graph || all.size() > kMostCandidates) continue;
    for (const Call* call : std::views::reverse(by_graph[*launch.graph])) all.push_back({&launch, call});
    if (change != nullptr && (change->graph == 0 || change->graph == launch.graph))
      all.push_back({&launch, &change->call, true});
  }
  std::ranges::reverse(all);
  return all;
}

// Keeps those that pass. If none does, it keeps all and returns false.
template <typename Test>
bool narrow(std::vector<Candidate>& candidates, Test passes) {
  if (std::ranges::none_of(candidates, passes)) return false;
  std::erase_if(candidates, std::not_fn(passes));
  return true;
}

// Whether the true launch could be one that the recorder has dropped, or could not look into.
bool may_be_unrecorded(const HostState& host, const Launch& chosen, bool do_arguments_fit) {
  const auto has_lost_unfinished = [&](const HostState::Stream& stream) {
    const std::uint64_t kept = std::ranges::count(host.launches, stream.number, &Launch::stream);
    return (stream.number == chosen.stream || !do_arguments_fit) && host.forgotten_launches > 0 &&
           stream.launches > kept && stream.finished_serial + 1 < host.launches.front().serial;
  };
  const auto has_unknown_kernels = [&](const Launch& launch) {
    const HostState::Graph* graph = launch.graph ? host.graph(*launch.graph) : nullptr;
    const bool is_whole = graph != nullptr && !graph->kernels.empty() && graph->kernels.size() >= graph->kernel_count;
    return launch.graph && !is_whole && !host.is_known_finished(launch);
  };
  return std::ranges::any_of(host.streams, has_lost_unfinished) ||
         std::ranges::any_of(host.launches, has_unknown_kernels);
}

// "NllLoss2DBackward0". A node that is written in Python has frames of its own to show.
std::optional<std::string> node_name(std::string_view mangled) {
  const std::string name = short_name("_Z" + std::string(mangled));
  if (mangled.empty() || name.ends_with("PyNode")) return std::nullopt;
  return name.substr(name.rfind(':') + 1);
}

LaunchSite site_of(const HostState& host, const Candidate& candidate) {
  const Launch& launch = *candidate.launch;
  const HostState::Stream* stream = host.stream(launch.stream);
  return {launch_stack(host, *candidate.call),
          launch.call.thread,
          stream != nullptr ? std::optional(stream_name(*stream)) : std::nullopt,
          launch.graph,
          launch.graph ? host.stack(launch.call.stack) : HostStack(),
          static_cast<double>(launch.age_milliseconds) / 1000,
          launch.serial,
          candidate.is_change,
          node_name(host.kernel_name(candidate.call->autograd_node)),
          host.stack(candidate.call->forward_stack),
          {},
          {}};
}

std::vector<EarlierLaunch> launches_before(const HostState& host, const Candidate& chosen) {
  std::vector<EarlierLaunch> earlier;
  const auto add = [&](const Call& call, std::optional<std::uint32_t> graph) {
    earlier.push_back({kernel_of(host, call), graph, launch_stack(host, call)});
  };
  if (const HostState::Graph* graph = chosen.launch->graph ? host.graph(chosen.launch->graph.value_or(0)) : nullptr) {
    for (const Call& call : std::views::reverse(graph->kernels)) {
      if (!chosen.is_change && std::less()(&call, chosen.call) && earlier.size() < kMostEarlier)
        add(call, std::nullopt);
    }
  }
  for (const Launch& launch : std::views::reverse(host.launches)) {
    if (launch.serial < chosen.launch->serial && launch.stream == chosen.launch->stream &&
        earlier.size() < kMostEarlier)
      add(launch.call, launch.graph);
  }
  return earlier;
}

// The legacy default stream and any blocking one take turns. Others are ordered only by what the program has said.
bool may_be_ordered(const HostState& host, const Launch& earlier, const Launch& later) {
  const HostState::Stream* first = host.stream(earlier.stream);
  const HostState::Stream* second = host.stream(later.stream);
  if (first == nullptr || second == nullptr || first == second) return true;
  return (first->handle == 1 && second->is_blocking) || (second->handle == 1 && first->is_blocking) ||
         host.is_known_finished(earlier) || host.may_have_waited(second->handle, earlier.serial, later.serial - 1);
}

std::vector<ConcurrentLaunch> launches_beside(const HostState& host, const Launch& own, const LaunchMarks& marks) {
  std::vector<Extent> extents;
  for (const std::uint64_t word : marks.argument_words) {
    if (const std::optional<Extent> extent = extent_around(host, word, own.serial)) extents.push_back(*extent);
  }
  std::vector<ConcurrentLaunch> beside;
  std::set<HostState::StackIndex> seen;
  for (const Launch& other : host.launches) {
    const auto* shared = std::ranges::find_if(other.pointers, [&](std::uint64_t pointer) {
      return std::ranges::any_of(extents, [pointer](Extent extent) { return extent.holds(pointer); });
    });
    if (shared == other.pointers.end() || beside.size() == kMostEarlier) continue;
    const bool is_ordered =
        other.serial < own.serial ? may_be_ordered(host, other, own) : may_be_ordered(host, own, other);
    if (is_ordered || !seen.insert(other.call.stack).second) continue;
    beside.push_back({kernel_of(host, other.call), stream_name(*host.stream(other.stream)),
                      launch_stack(host, other.call), Hex{*shared}});
  }
  return beside;
}

}  // namespace

std::optional<std::string> kernel_of(const HostState& host, const Call& call) {
  const std::string_view name = host.kernel_name(call.name);
  return name.empty() ? std::nullopt : std::optional(short_name(name));
}

Origin origin_of(const HostState& host, const Launch& launch) {
  const Candidate itself{&launch, &launch.call};
  return {true, {}, {site_of(host, itself)}, launches_before(host, itself), {}};
}

HostStack launch_stack(const HostState& host, const Call& call) {
  HostStack stack = host.stack(call.stack);
  const std::string kernel = short_name(host.kernel_name(call.name));
  const auto is_plumbing = [](const HostFrame& frame) { return frame.library; };
  const auto first_own = std::ranges::find_if_not(stack, is_plumbing);
  if (first_own == stack.end() || first_own->language != Language::kNative || !first_own->function) return stack;
  const std::string function = fold_templates(first_own->function.value_or(""), "");
  first_own->library = function == kernel || kernel.ends_with("::" + function);
  return stack;
}

LaunchMarks marks_of(Inspect& target, CodeMap& code, const Device& device, const Grid& grid) {
  LaunchMarks marks{{}, grid.grid_dim, grid.block_dim, {}, device.has_fault()};
  const CodePlace kernel = code.locate(device.id, &grid, grid.entry);
  if (!kernel) return marks;
  marks.mangled = kernel.function->symbol;
  const auto layout = kernel.module->cubin().parameters_of(*kernel.function);
  const auto bytes = layout ? target.parameters(device.id, grid.id, layout->bank_offset, layout->size) : std::nullopt;
  if (!layout || !bytes) return marks;
  marks.argument_words = possible_pointers(*bytes);
  protocol::ArgumentDigest digest;
  for (const KernelParameters::Slot& slot : std::views::take(layout->slots, protocol::ArgumentDigest::kMostArguments)) {
    if (std::uint64_t{slot.offset} + slot.size > bytes->size()) return marks;
    digest.add(bytes->data() + slot.offset, slot.size);
  }
  marks.argument_digest = digest.value();
  return marks;
}

std::optional<Origin> find_origin(const HostState& host, const LaunchMarks& marks) {
  std::vector<Candidate> candidates = candidates_for(host, marks);
  if (candidates.empty()) return std::nullopt;
  Origin origin;
  const auto may_have_arguments = [&](const Candidate& one) {
    return one.call->argument_digest == 0 || one.call->argument_digest == marks.argument_digest;
  };
  if (marks.argument_digest && !narrow(candidates, may_have_arguments))
    origin.doubt = "its arguments are not those that were recorded";

  // A kernel whose faulting warps have exited completes, and lets later ones run.
  const bool is_resident = marks.grid_dim.has_value();
  const bool is_unfinished =
      is_resident && narrow(candidates, [&](const Candidate& one) { return !host.is_known_finished(*one.launch); });
  if (!is_unfinished) std::ranges::reverse(candidates);
  if (is_resident && !is_unfinished) origin.doubt = "every recorded launch that fits had finished";
  if (is_unfinished && !marks.has_faulted) {
    narrow(candidates, [&](const Candidate& one) {
      const HostState::Stream* stream = host.stream(one.launch->stream);
      return stream == nullptr || stream->unfinished_serial == 0 || one.launch->serial <= stream->unfinished_serial;
    });
  }

  std::set<HostState::StackIndex> seen;
  for (const Candidate& candidate : candidates) {
    if (origin.sites.size() == kMostSites || !seen.insert(candidate.call->stack).second) continue;
    LaunchSite site = site_of(host, candidate);
    const auto is_same = [&site](const LaunchSite& other) { return other.frames == site.frames; };
    if (std::ranges::none_of(origin.sites, is_same)) origin.sites.push_back(std::move(site));
  }
  const Candidate& chosen = candidates.front();
  if (host.kernel_name(chosen.call->name).empty() || !marks.mangled) origin.doubt = "it was matched by its shape alone";
  if (may_be_unrecorded(host, *chosen.launch, chosen.call->argument_digest == marks.argument_digest))
    origin.doubt = "the recorder does not have every launch that may be running";
  if (origin.sites.size() > 1) origin.doubt = "launches from several places fit";
  origin.certain = !origin.doubt;
  origin.before = launches_before(host, chosen);
  origin.beside = launches_beside(host, *chosen.launch, marks);
  return origin;
}

std::string stream_name(const HostState::Stream& stream) {
  return stream.handle == 1 ? "default" : stream.handle == 2 ? "per-thread" : std::format("{:#x}", stream.handle);
}

}  // namespace warpsight
