#include "core/render/stack_text.h"

#include <algorithm>
#include <format>

namespace warpsight {
namespace {

constexpr std::size_t kIndent = 4;
constexpr std::size_t kMostLibraryFrames = 2;
constexpr std::size_t kMostQuotes = 3;

bool is_same_place(const Frame& a, const Frame& b) {
  return a.full_name == b.full_name && a.file == b.file && a.line == b.line && (a.line || a.offset == b.offset);
}

std::string frame_text(const Frame& frame, bool is_full) {
  if (!frame.symbol) return "code in no known module";
  const std::string name = frame.full_name ? display_name(frame.full_name, is_full) : "an unnamed function";
  return std::format("{}{}{}{}", name, frame.line ? " at " : "", place_text(frame, is_full),
                     frame.inlined ? " (inlined)" : "");
}

}  // namespace

std::string triple(Dim3 value) { return std::format("({},{},{})", value.x, value.y, value.z); }

void draw_stack(Page& page, std::span<const Frame> frames, SourceFiles& sources, bool is_full) {
  const Frame* own = own_frame(frames);
  std::size_t quotes = 0;
  const Frame* last_quoted = nullptr;
  while (!frames.empty()) {
    const Frame& frame = frames.front();
    const bool is_own = &frame == own;
    const auto run_length = [&frames](auto belongs) -> std::size_t {
      return std::ranges::find_if_not(frames, belongs) - frames.begin();
    };
    const std::size_t library_run = run_length([](const Frame& one) { return one.library; });
    if (!is_full && !is_own && library_run > kMostLibraryFrames) {
      page.line(kIndent, std::format("... {} library frames", library_run - 1), Page::Tone::kFaint);
      frames = frames.subspan(library_run - 1);
      continue;
    }

    const std::size_t repeats =
        is_full ? 1 : run_length([&frame](const Frame& one) { return is_same_place(one, frame); });
    const std::string text = frame_text(frame, is_full) + (repeats > 1 ? std::format(", {} times", repeats) : "");
    if (is_own) {
      page.line(kIndent - 2, "> " + text, Page::Tone::kStrong);
    } else {
      page.line(kIndent, text, frame.library ? Page::Tone::kFaint : Page::Tone::kPlain);
    }
    const bool was_just_quoted =
        last_quoted != nullptr && last_quoted->file == frame.file && last_quoted->line == frame.line;
    if ((is_full || is_own || (!frame.library && quotes < kMostQuotes)) && !was_just_quoted) {
      if (const auto source = sources.line_of(frame)) {
        page.line(kIndent, std::format("{:>6} | {}", frame.line.value_or(0), shortened(*source, is_full)));
        if (is_own && !frame.source) page.last().quoted = frame;
        last_quoted = &frame;
        quotes++;
      }
    }
    frames = frames.subspan(repeats);
  }
}

}  // namespace warpsight
