#include "core/report/json.h"

#include <rapidjson/document.h>
#include <rapidjson/error/en.h>

#include "base/failure.h"
#include "base/json_text.h"
#include "base/numbers.h"

namespace warpsight {

namespace {

// Reports are read with RapidJSON, since a job report reads thousands, and written with Json, as all other output is.
using Value = rapidjson::Value;

void require(bool is_met, std::string_view wanted) {
  if (!is_met) fail("this is not a warpsight report: one of its values is not {}", wanted);
}

std::string_view string_in(const Value& json) {
  require(json.IsString(), "a string");
  return {json.GetString(), json.GetStringLength()};
}

template <typename T>
void read(const Value& json, T& value) {
  if constexpr (std::same_as<T, bool>) {
    require(json.IsBool(), "true or false");
    value = json.GetBool();
  } else if constexpr (std::is_integral_v<T>) {
    require(json.IsUint64() ? std::in_range<T>(json.GetUint64()) : json.IsInt64() && std::in_range<T>(json.GetInt64()),
            "a whole number in its range");
    value = json.IsUint64() ? static_cast<T>(json.GetUint64()) : static_cast<T>(json.GetInt64());
  } else if constexpr (std::same_as<T, double>) {
    require(json.IsNumber(), "a number");
    value = json.GetDouble();
  } else if constexpr (std::same_as<T, std::string>) {
    value = string_in(json);
  } else if constexpr (std::same_as<T, Hex>) {
    const std::optional<std::uint64_t> number = parse_hex(string_in(json));
    require(number.has_value(), "an address");
    value = Hex{number.value_or(0)};
  } else if constexpr (NamedEnum<T>) {
    const std::optional<T> named = enum_named<T>(string_in(json));
    if (!named) fail("'{}' is a word that this version does not know: update warpsight", string_in(json));
    value = *named;
  } else if constexpr (std::same_as<T, Dim3>) {
    require(json.IsArray() && json.Size() == 3, "three numbers");
    for (const Value* item = json.Begin(); std::uint32_t* axis : {&value.x, &value.y, &value.z}) read(*item++, *axis);
  } else if constexpr (requires { value.has_value(); }) {
    if (!json.IsNull()) read(json, value.emplace(typename T::value_type{}));
  } else if constexpr (requires { value.emplace_back(); }) {
    require(json.IsArray(), "a list");
    for (const Value& item : json.GetArray()) read(item, value.emplace_back());
  } else {
    require(json.IsObject(), "an object");
    for (const auto& member : json.GetObject()) read_field(string_in(member.name), member.value, value);
  }
}

rapidjson::Document parse_in_place(std::string& text) {
  rapidjson::Document json;
  json.ParseInsitu<rapidjson::kParseIterativeFlag | rapidjson::kParseFullPrecisionFlag>(text.data());
  if (json.HasParseError())
    fail("this is not a warpsight report: at byte {}: {}", json.GetErrorOffset(),
         GetParseError_En(json.GetParseError()));
  return json;
}

}  // namespace

void to_json(Json& json, const Dim3& value) { json = {value.x, value.y, value.z}; }
void to_json(Json& json, Hex value) { json = std::format("{}", value); }

// A field that an older release did not write keeps its default, and one of a later release is passed over.
#define READ_FIELD(field) \
  if (name == #field) return read(json, object.field);
#define FIELDS(Type, ...)                                                   \
  NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(Type, __VA_ARGS__)      \
  void read_field(std::string_view name, const Value& json, Type& object) { \
    NLOHMANN_JSON_PASTE(READ_FIELD, __VA_ARGS__)                            \
  }
FIELDS(Frame, function, full_name, file, line, file_size, inlined, library, module, symbol, offset, source)
FIELDS(Group, warps, threads, waiting_at, callers_sampled, callers_known, block_idx, thread_idx, frames)
FIELDS(HostFrame, language, function, file, line, module, offset, inlined, library, file_size)
FIELDS(LaunchSite, frames, thread, stream, graph, graph_frames, seconds_ago, serial, node_changed, autograd_node,
       forward_frames, compiled_values, compiled_from)
FIELDS(EarlierLaunch, kernel, graph, frames)
FIELDS(ConcurrentLaunch, kernel, stream, frames, address)
FIELDS(Origin, certain, doubt, sites, before, beside)
FIELDS(TensorValues, smallest, smallest_at, largest, largest_at, nans, infinities, first_not_finite_at, minimum,
       maximum, unwritten)
FIELDS(Successor, type, shape, made_at)
FIELDS(TensorNote, relation, distance, base, size, type, shape, made_at, freed_at, is_new, values, given_to)
FIELDS(MemoryNote, address, relation, distance, base, size, kind, pool, allocated_at, freed_at, tensor, argument,
       may_have_wrapped)
FIELDS(Mbarrier, phase, expected_arrivals, pending_arrivals, pending_bytes)
FIELDS(Party, waiting_at, block_idx, warp_indexes, threads, barrier, barrier_threads, space, address, value, memory,
       mbarrier, frames)
FIELDS(Verdict, kind, summary, file, line, looks, kernel, device, grid_id, resident_blocks, waiting_blocks, waits,
       awaited)
FIELDS(HostThreads, ids, name, state, call, call_seconds, inferred, frames)
FIELDS(HostPlace, thread, samples, of_samples, state, call, frames)
FIELDS(Kernel, name, full_name, mangled, device, grid_id, grid_dim, block_dim, groups, launch)
FIELDS(Access, operation, space, size)
FIELDS(Assertion, text, file, line)
FIELDS(Argument, type, value, memory)
FIELDS(ListedInstruction, offset, text)
FIELDS(Finding, count, call, frames, was_there_before, users, inputs)
FIELDS(Fault, kind, reason, device, context, warps, warp_exited, kernel, mangled, grid_id, block_idx, thread_idx,
       thread_is_exact, guessed_thread, threads, frames, instruction, access, address, page, address_sources, memory,
       computed_from, launch, assertion, arguments, disassembly, finding, notes)
FIELDS(LedgerCall, kind, count, type, operation, peer, stream, joins_group, place)
FIELDS(PeerCounts, peer, sends, receives)
FIELDS(Communicator, id, rank, size, collectives, peers, calls, recent, times)
FIELDS(Ledger, communicators, unfinished, seconds_since_call)
FIELDS(Report::Process, pid, host, command)
FIELDS(JobPlace, id, rank, size, launcher)
FIELDS(Report::Gpu, id, name, arch, warp_map)
FIELDS(Report, schema, process, job, faulted_at, dump, snapshot, paused_seconds, verdict, devices, faults, kernels,
       recorder, host_threads, host_profile, collectives, notes)
#undef FIELDS
#undef READ_FIELD

std::string report_json(const Report& report) { return json_text(report); }

Report report_from_json(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  std::string buffer(text.substr(text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0));
  const rapidjson::Document json = parse_in_place(buffer);
  if (!json.IsObject() || !json.HasMember("schema")) fail("this is not a warpsight report: it has no schema");
  Report report;
  read(json["schema"], report.schema);
  if (report.schema != Report::kSchema)
    fail("the report has schema {}, and this version reads {}: update warpsight", report.schema, Report::kSchema);
  read(json, report);
  require(!report.collectives || report.collectives->is_consistent(), "a call that its ledger has");
  return report;
}

std::string ledger_json(const Ledger& ledger) {
  return Json(ledger).dump(-1, ' ', true, Json::error_handler_t::replace);
}

Ledger ledger_from_json(std::string_view text) {
  std::string buffer(text);
  Ledger ledger;
  read(parse_in_place(buffer), ledger);
  require(ledger.is_consistent(), "a call that its ledger has");
  return ledger;
}

}  // namespace warpsight
