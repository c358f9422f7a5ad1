#include "agent/stacks/python_stack.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdio>

#include "agent/intercept/driver.h"
#include "agent/protocol/host_records.h"
#include "agent/stacks/python_lines.h"

namespace warpsight::agent {
namespace {

// Offsets in CPython's structs on 64-bit hosts. Zero is a real offset only where noted.
struct Layout {
  int minor;
  std::uint16_t thread_id, thread_frame;
  std::int16_t cframe_frame;  // Where the thread points to a C frame first; else -1.
  std::uint16_t frame_code /* may be 0 */, frame_caller, frame_instruction, frame_owner;
  std::uint16_t code_file, code_name, code_lines, code_first_line, code_version, code_bytecode;
  std::uint16_t ascii_text, wide_text;
  // Free threading gives each object a longer head, and from 3.14 on each thread its own copy of the bytecode.
  std::uint16_t object_type = 8, object_size = 16, bytes_content = 32, string_state = 32, string_state_shift = 2;
  std::uint16_t code_copies = 0, frame_copy = 0;
};

constexpr std::array<Layout, 3> kLayouts{{
    {10, 176, 24, -1, 32, 24, 96, 0, 104, 112, 120, 40, 40, 0, 48, 72},
    {11, 152, 56, 8, 32, 48, 56, 69, 112, 128, 136, 72, 72, 184, 48, 72},
    {12, 136, 56, 0, 0, 8, 56, 70, 112, 128, 136, 68, 92, 192, 40, 56},
}};

constexpr Address kNextThread = 8;
constexpr std::uint8_t kFirstOwnerWithoutCode = 3;

struct Python {
  const Layout* layout = nullptr;
  bool is_unknown = false;
  Address code_type = 0;
  int (*is_initialized)() = nullptr;
  Address (*own_thread)() = nullptr;
  Address (*main_interpreter)() = nullptr;
  Address (*first_thread)(Address) = nullptr;
};
constinit Python python;

// From 3.13 on, _PyRuntime starts with _Py_DebugOffsets, which has the offsets of the build that runs. That table's own
// layout changes with each release, and it does not say how long its parts are. These are their places, in words.
struct DebugOffsetParts {
  int minor;
  std::size_t thread, frame, code, object, bytes, string;
};
constexpr std::array<DebugOffsetParts, 2> kDebugOffsetParts{
    {{13, 19, 28, 34, 44, 64, 67}, {14, 22, 31, 39, 50, 74, 77}}};

bool read_debug_offsets(const std::uint64_t* table, int minor, Layout& layout) {
  const auto* parts = std::ranges::find(kDebugOffsetParts, minor, &DebugOffsetParts::minor);
  if (parts == kDebugOffsetParts.end() || std::memcmp(table, "xdebugpy", 8) != 0) return false;
  const auto at = [table](std::size_t word, int beyond = 0) {
    return static_cast<std::uint16_t>(table[word] + beyond);
  };
  const auto [release, thread, frame, code, object, bytes, string] = *parts;
  // The table leaves out a code's version, which follows its first line, and the head of a string that is not ASCII.
  layout = {release,          at(thread + 5), at(thread + 4), -1,
            at(frame + 2),    at(frame + 1),  at(frame + 3),  at(frame + 5),
            at(code + 1),     at(code + 3),   at(code + 4),   at(code + 5),
            at(code + 5, 24), at(code + 9),   at(string + 3), at(string + 3, 16),
            at(object + 1),   at(bytes + 1),  at(bytes + 2),  at(string + 1)};
  if (const bool is_free_threaded = table[2] != 0; !is_free_threaded || minor == 13) return true;
  layout.string_state_shift = 8;
  layout.code_copies = at(code + 10);
  layout.frame_copy = at(frame + 7);
  return true;
}

template <typename Memory>
Address bytecode_of(const Memory& memory, const Layout& layout, Address code, Address frame) {
  if (layout.code_copies == 0) return code + layout.code_bytecode;
  const Address copies = load(memory, code + layout.code_copies) + sizeof(Address);  // After their count.
  return load(memory, copies + (sizeof(Address) * load<std::uint32_t>(memory, frame + layout.frame_copy)));
}

template <typename Pointer>
bool find(const char* name, Pointer& pointer) {
  pointer = reinterpret_cast<Pointer>(real_dlsym()(RTLD_DEFAULT, name));
  return pointer != Pointer{};
}

// Lone surrogates stand for the bytes of a file name that was not UTF-8.
void append_character(PythonPlace& place, std::uint32_t character) {
  const auto put = [&place](std::uint32_t byte) { place.text[place.size++] = static_cast<char>(byte); };
  if (character < 0x80 || (character >= 0xdc80 && character <= 0xdcff)) return put(character);
  const int tail = character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
  put(0xff80 >> tail | character >> (6 * tail));
  for (int index = tail - 1; index >= 0; index--) put(0x80 | (character >> (6 * index) & 0x3f));
}

template <typename Memory>
void append_string(const Memory& memory, Address string, PythonPlace& place, std::size_t limit) {
  const auto state =
      load<std::uint16_t>(memory, string + python.layout->string_state) >> python.layout->string_state_shift;
  const std::size_t width = state & 7;
  const bool is_compact = (state & 8) != 0;
  if (!is_compact || width == 0 || width > 4) return;
  std::array<char, 2048> characters;
  const std::size_t count =
      std::min<std::size_t>(load(memory, string + python.layout->object_size), characters.size() / width);
  const Address content = string + ((state & 16) != 0 ? python.layout->ascii_text : python.layout->wide_text);
  if (!memory.read(content, characters.data(), count * width)) return;
  for (std::size_t index = 0; index < count && place.size + 4 <= limit; index++) {
    std::uint32_t character = 0;
    std::memcpy(&character, &characters[index * width], width);
    append_character(place, character);
  }
}

template <typename Memory>
std::uint32_t line_of(const Memory& memory, const PythonFrame& frame) {
  constexpr std::size_t kLargestTable = 4 << 20;
  const Address table = load(memory, frame.code + python.layout->code_lines);
  const std::size_t size = std::min<std::size_t>(load(memory, table + python.layout->object_size), kLargestTable);
  std::array<std::uint8_t, 512> piece{};
  std::size_t at = 0;
  const auto next = [&]() -> int {
    if (at >= size) return -1;
    if (at % piece.size() == 0 &&
        !memory.read(table + python.layout->bytes_content + at, piece.data(), std::min(piece.size(), size - at)))
      return -1;
    return piece[at++ % piece.size()];
  };
  const auto first = load<std::uint32_t>(memory, frame.code + python.layout->code_first_line);
  if (static_cast<std::int64_t>(frame.offset) < 0) return first;  // The frame has not executed an instruction yet.
  return python.layout->minor == 10 ? line_in_pairs(next, first, frame.offset)
                                    : line_in_locations(next, first, frame.offset);
}

}  // namespace

void find_python() {
  const char* (*version)() = nullptr;
  if (!find("Py_GetVersion", version)) return;
  int minor = 0;
  std::sscanf(version(), "3.%d", &minor);  // NOLINT(bugprone-unchecked-string-to-number-conversion)
  static constinit Layout from_table{};
  const auto* layout = std::ranges::find(kLayouts, minor, &Layout::minor);
  const std::uint64_t* runtime = nullptr;
  if (layout == kLayouts.end())
    layout = find("_PyRuntime", runtime) && read_debug_offsets(runtime, minor, from_table) ? &from_table : nullptr;
  void* unusual = nullptr;  // Older reference tracing changes every object.
  python.is_unknown = layout == nullptr || (minor < 13 && find("_Py_ForgetReference", unusual)) ||
                      !find("PyCode_Type", python.code_type) || !find("Py_IsInitialized", python.is_initialized) ||
                      !find("PyGILState_GetThisThreadState", python.own_thread) ||
                      !find("PyInterpreterState_Main", python.main_interpreter) ||
                      !find("PyInterpreterState_ThreadHead", python.first_thread);
  if (!python.is_unknown) python.layout = layout;
}

bool has_python() { return python.layout != nullptr; }
bool has_unknown_python() { return python.is_unknown; }

// Python frees the states of other threads as it ends, but only after it has stopped calling itself initialized.
Address own_python_thread() { return has_python() && python.is_initialized() != 0 ? python.own_thread() : 0; }

Address python_thread(const MovingMemory& memory, pid_t thread) {
  constexpr int kMostThreads = 4096;
  const Address interpreter = has_python() && python.is_initialized() != 0 ? python.main_interpreter() : 0;
  if (interpreter == 0) return 0;
  // Only from 3.11 on is the main interpreter never freed.
  Address state = python.layout->minor == 10 ? load(memory, interpreter + 8) : python.first_thread(interpreter);
  for (int seen = 0; state != 0 && seen < kMostThreads; seen++, state = load(memory, state + kNextThread)) {
    if (load<pid_t>(memory, load(memory, state + python.layout->thread_id) + arch::kIdInPthread) == thread)
      return state;
  }
  return 0;
}

template <typename Memory, typename Visit>
static std::size_t visit_frames(const Memory& memory, Address thread, std::size_t most, Visit visit) {
  if (thread == 0) return 0;
  const Layout layout = *python.layout;
  Address frame = load(memory, thread + layout.thread_frame);
  if (layout.cframe_frame >= 0) frame = load(memory, frame + layout.cframe_frame);
  std::size_t count = 0;
  for (std::size_t steps = 2 * most; frame != 0 && count < most && steps > 0;
       steps--, frame = load(memory, frame + layout.frame_caller)) {
    if (layout.minor > 10 && load<std::uint8_t>(memory, frame + layout.frame_owner) >= kFirstOwnerWithoutCode) continue;
    const Address code = load(memory, frame + layout.frame_code) &
                         ~Address{3};  // Python 3.14 keeps tags in the low bits of this pointer.
    if (load(memory, code + layout.object_type) != python.code_type) continue;
    const Address instruction = frame + layout.frame_instruction;
    const std::uint64_t offset = layout.minor == 10
                                     ? 2 * std::int64_t{load<std::int32_t>(memory, instruction)}
                                     : load(memory, instruction) - bytecode_of(memory, layout, code, frame);
    // From 3.12 on each code object has a version of its own. Before, that field is its first line.
    std::uint64_t identity = std::uint64_t{load<std::uint32_t>(memory, code + layout.code_version)} << 32;
    if (layout.minor < 12) {
      identity += load(memory, code + layout.code_file) + (3 * load(memory, code + layout.code_name)) +
                  (5 * load(memory, code + layout.code_lines));
    }
    visit(count++, PythonFrame{code, offset, protocol::mixed(protocol::mixed(code, offset << 47), identity)});
  }
  return count;
}

template <typename Memory>
std::size_t walk_python_stack(const Memory& memory, Address thread, std::span<PythonFrame> frames) {
  return visit_frames(memory, thread, frames.size(),
                      [frames](std::size_t index, PythonFrame frame) { frames[index] = frame; });
}

std::uint64_t own_python_stack_key() {
  std::uint64_t key = 0;
  visit_frames(OwnMemory(), own_python_thread(), kMostPythonFrames,
               [&key](std::size_t, PythonFrame frame) { key = protocol::mixed(key, frame.key); });
  return key;
}

template <typename Memory>
PythonPlace describe_python_frame(const Memory& memory, const PythonFrame& frame) {
  PythonPlace place;
  place.line = line_of(memory, frame);
  append_string(memory, load(memory, frame.code + python.layout->code_name), place, place.text.size() / 4);
  place.name_size = place.size;
  append_string(memory, load(memory, frame.code + python.layout->code_file), place, place.text.size());
  return place;
}

template std::size_t walk_python_stack(const OwnMemory&, Address, std::span<PythonFrame>);
template std::size_t walk_python_stack(const MovingMemory&, Address, std::span<PythonFrame>);
template PythonPlace describe_python_frame(const OwnMemory&, const PythonFrame&);
template PythonPlace describe_python_frame(const MovingMemory&, const PythonFrame&);

}  // namespace warpsight::agent
