#include "core/render/memory_text.h"

#include <set>

#include "base/text.h"
#include "core/model/host_frames.h"

namespace warpsight {
namespace {

constexpr std::size_t kMostPointers = 6;

std::string index_text(const std::optional<TensorIndex>& index) { return index ? "[" + join(*index, ", ") + "]" : ""; }

// Both kinds of tensor have these three fields.
std::string tensor_text(const auto& tensor) {
  return std::format("{}, made at {}", tensor.type ? *tensor.type + index_text(tensor.shape) : "a tensor",
                     host_place(tensor.made_at));
}

std::string where_text(Relation relation, std::uint64_t distance) {
  if (distance == 0 && relation == Relation::kInside) return "the start of";
  return counted(distance, "byte") + (relation == Relation::kInside    ? " into"
                                      : relation == Relation::kPastEnd ? " past the end of"
                                                                       : " before");
}

// A tensor that the host has freed since the launch is nothing unusual. One whose block has gone is.
std::string loss_text(const MemoryNote& note) {
  const bool is_lost = note.freed_at && note.tensor && note.tensor->freed_at;
  return is_lost ? ", freed at " + host_place(note.tensor->freed_at.value_or(HostStack())) : "";
}

std::string values_text(const TensorValues& values) {
  if (values.smallest && values.largest) {
    if (values.smallest == values.largest) return std::format(" It holds only {}.", *values.largest);
    const std::string smallest = *values.smallest < 0 ? ", and the smallest at " + index_text(values.smallest_at) : "";
    return std::format(" From {} to {}; the largest is at {}{}.", *values.smallest, *values.largest,
                       index_text(values.largest_at), smallest);
  }
  std::string text =
      values.minimum && values.maximum ? std::format(" From {:.4g} to {:.4g}.", *values.minimum, *values.maximum) : "";
  if (values.unwritten > 0) text += std::format(" {} never written.", counted(values.unwritten.value_or(0), "element"));
  if (values.nans.value_or(0) + values.infinities.value_or(0) == 0) return text.empty() ? " All are finite." : text;
  return text +
         std::format(" {} NaN and {} infinite{}.", with_commas(values.nans.value_or(0)),
                     with_commas(values.infinities.value_or(0)),
                     values.first_not_finite_at ? "; the first is at " + index_text(values.first_not_finite_at) : "");
}

void draw_pointer(Page& page, std::size_t index, const MemoryNote& note) {
  const std::string label = std::format("Argument {}: ", index + 1);
  if (!note.tensor) return page.line(2, label + " " + memory_text(note));
  const TensorNote& tensor = *note.tensor;
  page.line(2, std::format("{} {}{}{}.{}", label,
                           tensor.distance > 0 ? where_text(tensor.relation, tensor.distance) + " " : "",
                           tensor_text(tensor), tensor.is_new ? ", and not yet written" : loss_text(note),
                           tensor.values ? values_text(*tensor.values) : ""));
  if (!tensor.given_to) return;
  page.line(4,
            std::format("It was freed at {} while this kernel was queued on another stream. Its memory went to {}.",
                        host_place(tensor.freed_at.value_or(HostStack())), tensor_text(*tensor.given_to)),
            Page::Tone::kStrong);
  page.line(4, "Nothing made that one wait for this kernel. Tensor.record_stream would.");
}

}  // namespace

std::string owner_text(const MemoryNote& note) {
  if (note.tensor) return tensor_text(*note.tensor);
  return std::format("the {} {}block allocated at {}", size_text(note.size),
                     note.kind == MemoryKind::kDevice ? "" : std::format("{} ", note.kind),
                     host_place(note.allocated_at));
}

std::string scanned_text(std::string_view role, const MemoryNote& note) {
  return std::format("{:13}argument {}, {}.{}", std::string(role) + ":", note.argument.value_or(0) + 1,
                     owner_text(note), note.tensor && note.tensor->values ? values_text(*note.tensor->values) : "");
}

std::string memory_text(const MemoryNote& note) {
  if (note.tensor)
    return where_text(note.tensor->relation, note.tensor->distance) + " " + owner_text(note) + loss_text(note) +
           (note.kind == MemoryKind::kProtected ? ", which warpsight.protect has made read-only" : "");
  std::string text = where_text(note.relation, note.distance) + " " + owner_text(note);
  if (note.freed_at)
    text += std::format(", freed {}at {}", note.kind == MemoryKind::kStreamOrdered ? "in stream order " : "",
                        host_place(*note.freed_at));
  if (note.relation != Relation::kInside && note.distance > note.size && !note.argument)
    text += ", which is the nearest";
  return text;
}

bool draw_argument_memory(Page& page, std::span<const Argument> arguments, bool is_full) {
  // A struct of a library has unused places, with stale pointers into the pool.
  const bool has_tensors = std::ranges::any_of(arguments, [](const Argument& argument) {
    return std::ranges::any_of(argument.memory, [](const MemoryNote& note) { return note.tensor.has_value(); });
  });
  std::set<Hex> owners;
  std::set<std::string> pools;
  for (std::size_t index = 0; index < arguments.size(); index++) {
    for (const MemoryNote& note : arguments[index].memory) {
      const bool is_stale = has_tensors && note.pool && !note.tensor && !note.freed_at;
      const bool is_repeat =
          !is_stale && !owners.insert(note.tensor ? note.tensor->base
                                      : note.pool ? note.address
                                                  : note.base)
                            .second;
      if (!is_full && (is_stale || is_repeat || owners.size() > kMostPointers)) continue;
      draw_pointer(page, index, note);
      if (note.pool && !note.tensor) pools.insert(*note.pool);
    }
  }
  if (!is_full && owners.size() > kMostPointers)
    page.line(2, std::format("... and {}; --full shows all", counted(owners.size() - kMostPointers, "more pointer")),
              Page::Tone::kFaint);
  for (const std::string& pool : pools)
    page.line(
        2, std::format("A block of {}'s pool may hold many arrays. Its line is the one that made the pool grow.", pool),
        Page::Tone::kFaint);
  return !owners.empty();
}

}  // namespace warpsight
