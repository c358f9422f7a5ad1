#include "core/render/host_text.h"

#include <algorithm>
#include <filesystem>
#include <format>

#include "core/model/host_frames.h"
#include "core/render/stack_text.h"

namespace warpsight {
namespace {

using Tone = Page::Tone;

constexpr std::size_t kMostOwnFrames = 3;
constexpr std::size_t kMostThreadGroups = 3;
constexpr std::size_t kMostPlaces = 4;

std::string frame_text(const HostFrame& frame, bool is_full) {
  const auto path = [is_full](const std::string& text) {
    const std::filesystem::path whole(text);
    const bool is_package = whole.filename() == "__init__.py";
    return is_full ? text : ((is_package ? whole.parent_path().filename() : "") / whole.filename()).string();
  };
  const std::string name = !frame.function                       ? "an unnamed function"
                           : frame.language == Language::kPython ? *frame.function
                                                                 : display_name(frame.function, is_full);
  if (frame.file && frame.line)
    return std::format("{} at {}:{}{}", name, path(*frame.file), *frame.line, frame.inlined ? " (inlined)" : "");
  return frame.module ? std::format("{} in {}+{:#x}", name, path(*frame.module), frame.offset) : name;
}

void draw_frame(Page& page, const HostFrame& frame, bool is_own, bool is_quoted, SourceFiles& sources, bool is_full) {
  if (is_own) {
    page.line(2, "> " + frame_text(frame, is_full), Tone::kStrong);
  } else {
    page.line(4, frame_text(frame, is_full), frame.library && !is_quoted ? Tone::kFaint : Tone::kPlain);
  }
  if (const auto source = is_quoted ? sources.line_of(source_place_of(frame)) : std::nullopt)
    page.line(4, std::format("{:>6} | {}", frame.line.value_or(0), shortened(*source, is_full)));
}

void draw_what_it_stands_for(Page& page, const LaunchSite& site, SourceFiles& sources, bool is_full) {
  if (site.autograd_node) page.line(2, std::format("It is part of {}, in the backward pass.", *site.autograd_node));
  if (const HostFrame* own = own_host_frame(site.forward_frames)) {
    page.line(2, "Its forward call, inferred from the order of the operators:");
    if (const HostFrame* model = model_frame(site.forward_frames); model != nullptr && model != own)
      draw_frame(page, *model, false, true, sources, is_full);
    draw_frame(page, *own, true, true, sources, is_full);
  }
  if (site.compiled_values.empty()) return;
  page.line(2, std::format("torch.compile made it from {}{}", shortened(join(site.compiled_values, ", "), is_full),
                           site.compiled_from ? ". The line is inferred from those names:" : "."));
  if (site.compiled_from) draw_frame(page, *site.compiled_from, true, true, sources, is_full);
}

std::string site_text(const LaunchSite& site) {
  if (!site.graph) return "launched from " + host_place(site.frames);
  return std::format("{} at {} {} graph {}, launched from {}", site.node_changed ? "set" : "captured",
                     host_place(site.frames), site.node_changed ? "in" : "into", *site.graph,
                     host_place(site.graph_frames));
}

std::string threads_text(const HostThreads& threads) {
  std::string text = std::format("Host thread {} ({})", threads.ids.empty() ? 0 : threads.ids.front(), threads.name);
  if (threads.ids.size() > 1) text += std::format(" and {} more", threads.ids.size() - 1);
  text += threads.call ? std::format(", in {} for {:.1f} s", *threads.call, threads.call_seconds.value_or(0))
                       : std::format(", {}", threads.state);
  if (threads.state == ThreadState::kPaced) text += ", waiting for room in the launch queue";
  return text + (threads.inferred ? " (its stack is partly inferred)" : "");
}

}  // namespace

// Unless all is wanted: the user's own frames, and within them the model's and the operator.
void draw_host_stack(Page& page, const HostStack& stack, SourceFiles& sources, bool is_full) {
  const HostFrame* own = own_host_frame(stack);
  const HostFrame* model = model_frame(stack);
  const HostFrame* called = operator_frame(stack);
  std::size_t shown = 0;
  for (const HostFrame& frame : stack) {
    const bool is_wanted = &frame == own || (shown < kMostOwnFrames && (own == nullptr || !frame.library));
    if (is_full || is_wanted || &frame == model || &frame == called)
      draw_frame(page, frame, &frame == own, &frame == own || &frame == model, sources, is_full);
    shown += is_wanted ? 1 : 0;
  }
}

void draw_origin(Page& page, const Origin& origin, SourceFiles& sources, bool is_full) {
  if (origin.sites.empty()) return;
  const LaunchSite& site = origin.sites.front();
  page.line(2, std::format("It was {}{}, on stream {}, {:.1f} s before this report.", origin.certain ? "" : "probably ",
                           site_text(site), site.stream.value_or("?"), site.seconds_ago));
  draw_host_stack(page, site.frames, sources, is_full);
  draw_what_it_stands_for(page, site, sources, is_full);
  if (origin.doubt) page.line(2, std::format("That is not certain: {}.", *origin.doubt));
  std::set<std::string> said{site_text(site)};
  for (const LaunchSite& other : origin.sites) {
    if (said.insert(site_text(other)).second) page.line(4, "or " + site_text(other));
  }
  for (const ConcurrentLaunch& other : origin.beside) {
    page.line(
        2, std::format("{:13}{} uses the same memory on stream {}, from {}",
                       &other == origin.beside.data() ? "Beside it:" : "",
                       shortened(other.kernel.value_or("a kernel"), is_full), other.stream, host_place(other.frames)));
  }
  if (!is_full && is_library_launch(site.frames)) return;  // The names of a library's kernels tell the user little.
  for (const EarlierLaunch& earlier : origin.before) {
    const std::string what =
        earlier.graph ? std::format("graph {}", *earlier.graph) : earlier.kernel.value_or("a kernel");
    page.line(2,
              std::format("{:13}{}, from {}", &earlier == origin.before.data() ? "Before it:" : "",
                          shortened(what, is_full), host_place(earlier.frames)),
              Tone::kFaint);
  }
}

void draw_host_profile(Page& page, std::span<const HostPlace> profile, SourceFiles& sources, bool is_full) {
  const std::size_t count = is_full ? profile.size() : std::min(profile.size(), kMostPlaces);
  page.gap();
  page.line(0, "Where the host spent its time:", Tone::kStrong);
  for (const HostPlace& place : profile.first(count)) {
    page.line(2, std::format("{} of {} samples of thread {}, {}", place.samples, place.of_samples, place.thread,
                             place.call ? "in " + *place.call : std::string(name_of(place.state))));
    draw_host_stack(page, place.frames, sources, is_full);
  }
  if (count < profile.size())
    page.line(2, std::format("... and {}; --full shows all", counted(profile.size() - count, "more place")),
              Tone::kFaint);
}

void draw_host_threads(Page& page, std::span<const HostThreads> threads, SourceFiles& sources, bool is_full) {
  std::size_t shown = 0;
  std::size_t left_out = 0;
  for (const HostThreads& group : threads) {
    const bool is_telling = shown == 0 || group.call || !std::ranges::all_of(group.frames, &HostFrame::library);
    if (!is_full && (!is_telling || shown == kMostThreadGroups)) {
      left_out += group.ids.size();
      continue;
    }
    if (shown++ == 0) page.gap();
    page.line(0, threads_text(group));
    draw_host_stack(page, group.frames, sources, is_full);
  }
  if (left_out > 0)
    page.line(2, std::format("... and {}; --full shows all", counted(left_out, "more host thread")), Tone::kFaint);
}

}  // namespace warpsight
