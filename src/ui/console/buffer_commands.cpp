#include "base/places.h"
#include "base/text.h"
#include "client/target/snapshot_selection.h"
#include "core/debugger/buffer.h"
#include "core/debugger/host_side.h"
#include "core/dump/snapshot_file.h"
#include "core/expr/arithmetic.h"
#include "ui/console/console.h"

namespace warpsight::console {
namespace {

expr::Value value_in(std::string_view text, FrameScope& scope) {
  return referent(evaluate(expr::Expression::parse(text), scope), scope);
}

Buffer readable_part(Console& console, Buffer buffer, FrameScope& scope) {
  const std::uint64_t count = console.debugger.debuggee().is_live() ? unreadable_at_end(buffer, scope) : 0;
  if (count == 0) return buffer;
  buffer.shape.front() -= count;
  console.output.line(
      std::format("This leaves out the last {}, which the driver cannot read: either the block ends before that, or it "
                  "is large and its size is not round.",
                  counted(count, "element")));
  console.output.field("left_out", count);
  return buffer;
}

// An array, or the address at which a known tensor starts.
Buffer buffer_in(Console& console, std::string_view text, FrameScope& scope) {
  const expr::Value value = value_in(text, scope);
  const bool is_address = !value.type->is(Type::Kind::kArray) && value.type->size == sizeof(std::uint64_t);
  if (!is_address) return readable_part(console, Buffer::of_array(value), scope);
  const std::uint64_t address = load_word(value, scope);
  const HostSide& host = console.debugger.host_side(console.debugger.focus());
  const HostState::Tensor* tensor = host.tensor_at(address);
  if (tensor == nullptr || tensor->address != address) return Buffer::of_array(value);
  console.output.line(host.describe(*tensor) + ":", Output::Tone::kFaint);
  return Buffer::of_tensor(address, tensor->form);
}

ReadProgress progress_of(Console& console, const Buffer& buffer) {
  constexpr std::chrono::seconds kInterval{2};
  return [&console, kInterval, size = buffer.count() * buffer.element->size,
          next = Clock::now() + kInterval](std::uint64_t done) mutable {
    if (console.session.is_interrupted()) fail("interrupted after {} of {}", size_text(done), size_text(size));
    if (Clock::now() < next) return;
    next = Clock::now() + kInterval;
    console.output.line(std::format("{} of {} read; Ctrl-C stops.", size_text(done), size_text(size)),
                        Output::Tone::kFaint);
  };
}

std::string index_text(const Buffer& buffer, std::uint64_t place) {
  return "[" + join(buffer.index_at(place), ", ") + "]";
}

void stats(Console& console, std::string_view arguments) {
  FrameScope scope = console.debugger.scope();
  const Buffer buffer = buffer_in(console, arguments, scope);
  const BufferStatistics found = statistics_of(buffer, scope, progress_of(console, buffer));
  Table table{{"statistic", "value", "at"}, {{"count", std::to_string(buffer.count()), Cell()}}};
  const char letter = buffer.element->is_character() ? (buffer.element->is_signed() ? 'd' : 'u') : 0;
  for (const auto& [name, extreme] : {std::pair("minimum", found.minimum), std::pair("maximum", found.maximum)}) {
    if (extreme)
      table.rows.push_back({name, format(extreme->value, scope, {letter}), index_text(buffer, extreme->place)});
  }
  if (found.mean) table.rows.push_back({"mean", std::format("{:.9g}", *found.mean), Cell()});
  for (const auto& [name, tally] : {std::pair("nans", found.nans), std::pair("infinities", found.infinities)}) {
    if (buffer.element->is(Type::Kind::kFloat))
      table.rows.push_back(
          {name, std::to_string(tally.count), tally.count > 0 ? index_text(buffer, tally.first_place) : Cell()});
  }
  console.output.table(table);
}

void find(Console& console, std::string_view arguments) {
  constexpr std::size_t kMostPlaces = 20;
  const std::vector<std::string_view> parts = split_at_commas(arguments);
  if (parts.size() != 2) fail("give a buffer and a value, as in 'find ptr[0]@1024, -1'");
  FrameScope scope = console.debugger.scope();
  const Buffer buffer = buffer_in(console, parts[0], scope);
  const expr::Value given = value_in(parts[1], scope);
  const expr::Value wanted = converted(given, *buffer.element, scope);
  // 0.1 means the nearest float, but 300 is in no buffer of bytes.
  const bool fits = buffer.element->is(Type::Kind::kFloat) || is_true(apply("==", wanted, given, scope), scope);
  const BufferMatches matches =
      fits ? find_in(buffer, wanted, kMostPlaces, scope, progress_of(console, buffer)) : BufferMatches();
  const std::string places = join(matches.first_places, ", ", std::bind_front(index_text, buffer));
  console.output.line(std::format("{} of {}{}{}{}", with_commas(matches.count), counted(buffer.count(), "element"),
                                  places.empty() ? "" : ": ", places, matches.count > kMostPlaces ? ", ..." : "."));
  Json indexes = Json::array();
  for (const std::uint64_t place : matches.first_places) indexes.push_back(buffer.index_at(place));
  console.output.field("matches", {{"count", matches.count}, {"indexes", indexes}});
}

// A name with spaces goes between double quotes.
std::pair<std::string, std::string_view> file_and_rest(std::string_view text) {
  const std::size_t end = text.starts_with('"') ? text.find('"', 1) : std::string_view::npos;
  const auto [name, rest] = end != std::string_view::npos
                                ? std::pair(text.substr(1, end - 1), trimmed(text.substr(end + 1)))
                                : first_word(text);
  if (name.empty()) fail("the name of a file is missing");
  return {with_home_expanded(std::string(name)), rest};
}

Buffer bytes_between(std::string_view bounds, FrameScope& scope) {
  const auto [from, to] = first_word(bounds);
  const expr::Value start = decayed(value_in(from, scope));
  const std::uint64_t first = load_word(start, scope);
  const std::uint64_t end = load_word(decayed(value_in(to, scope)), scope);
  if (end <= first) fail("the end must lie after the start");
  const Space space = start.type->is(Type::Kind::kPointer) ? start.type->plain().space : Space::kGeneric;
  return {&builtin_type("unsigned char"), space, first, {end - first}, {1}};
}

void dump(Console& console, std::string_view arguments) {
  if (first_word(arguments).first == "binary") arguments = first_word(arguments).second;
  const bool is_value = choose(first_word(arguments).first, arguments, {"value", "memory"}, "form") == "value";
  const auto [path, rest] = file_and_rest(first_word(arguments).second);
  FrameScope scope = console.debugger.scope();
  const Buffer buffer = is_value ? buffer_in(console, rest, scope) : bytes_between(rest, scope);
  console.refuse_to_replace_target(path);
  SnapshotFile file(path);
  const auto write = [&file](ByteView bytes) { file.append(bytes); };
  (path.ends_with(".npy") ? write_npy : read_in_pieces)(buffer, scope, progress_of(console, buffer), write);
  file.publish();
  console.output.line(std::format("Saved {} in {}.", counted(buffer.count(), is_value ? "element" : "byte"), path));
}

void snapshot(Console& console, std::string_view arguments) {
  const std::string path = file_and_rest(arguments).first;
  Debuggee& debuggee = console.debugger.debuggee();
  console.refuse_to_replace_target(path);
  SnapshotFile file(path);
  const Census census(debuggee.target(), debuggee.code(), CallerDetail::kSampledIfMany);
  DumpSelection selection = select_for_snapshot(debuggee.target(), census, debuggee.code());
  selection.host = debuggee.target().host();
  const std::uint64_t size = file.write(write_dump(debuggee.target(), selection));
  file.publish();
  console.output.line(std::format("Saved {} ({}).", path, size_text(size)));
}

constexpr std::array kBufferCommands{
    Command{"stats", "", "BUFFER", "Show a buffer's range, mean, NaNs and infinities", stats},
    Command{"find", "", "BUFFER, VALUE", "Show where a buffer has that value", find},
    Command{"dump", "", "value FILE BUFFER | binary memory FILE START END", "Save it; as NumPy's if FILE ends in .npy",
            dump},
    Command{"snapshot", "", "FILE", "Save a small dump, as 'warpsight snapshot' does", snapshot},
};

}  // namespace

std::span<const Command> buffer_commands() { return kBufferCommands; }

}  // namespace warpsight::console
