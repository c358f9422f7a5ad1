#include "core/report/json.h"

#include "base/failure.h"
#include "base/json_text.h"
#include "base/numbers.h"

namespace warpsight {

void to_json(Json& json, const Dim3& value) { json = {value.x, value.y, value.z}; }
void from_json(const nlohmann::json& json, Dim3& value) { value = {json.at(0), json.at(1), json.at(2)}; }
void to_json(Json& json, Hex value) { json = std::format("{}", value); }
void from_json(const nlohmann::json& json, Hex& value) {
  const auto number = parse_hex(json.get_ref<const std::string&>());
  if (!number) fail("this is not a warpsight report: {} is not an address", json.dump());
  value = Hex{*number};
}

// A field that an older release did not write keeps its default.
#define FIELDS NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT
FIELDS(Frame, function, full_name, file, line, file_size, inlined, library, module, symbol, offset)
FIELDS(Group, warps, threads, waiting_at, callers_sampled, callers_known, block_idx, thread_idx, frames)
FIELDS(HostFrame, language, function, file, line, module, offset, inlined, library)
FIELDS(LaunchSite, frames, thread, stream, graph, graph_frames, seconds_ago)
FIELDS(EarlierLaunch, kernel, graph, frames)
FIELDS(Origin, certain, doubt, sites, before)
FIELDS(MemoryNote, address, relation, distance, base, size, kind, pool, allocated_at, freed_at)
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
FIELDS(Fault, kind, reason, device, context, warps, warp_exited, kernel, mangled, grid_id, block_idx, thread_idx,
       thread_is_exact, threads, frames, instruction, access, address, page, memory, launch, assertion, arguments,
       disassembly, notes)
FIELDS(Report::Process, pid, host, command)
FIELDS(JobPlace, id, rank, size, launcher)
FIELDS(Report::Gpu, id, name, arch, warp_map)
FIELDS(Report, schema, process, job, faulted_at, dump, snapshot, paused_seconds, verdict, devices, faults, kernels,
       recorder, host_threads, host_profile, notes)
#undef FIELDS

std::string report_json(const Report& report) { return json_text(report); }

Report report_from_json(std::string_view text) {
  try {
    // Not Json, whose objects copy all that they hold each time they grow.
    const auto json = nlohmann::json::parse(text);
    if (const int schema = json.at("schema"); schema != Report::kSchema) {
      fail("the report has schema {}, and this version reads {}: update warpsight", schema, Report::kSchema);
    }
    return json;
  } catch (const Json::exception& error) {
    fail("this is not a warpsight report: {}", error.what());
  }
}

}  // namespace warpsight
