#include "client/target/live_session.h"

#include "core/cubin/section_addresses.h"
#include "os/process/job_place.h"
#include "os/symbolize/host_capture.h"

namespace warpsight {
namespace {

constexpr std::chrono::seconds kDetachTimeout{3};

}  // namespace

LiveSession::LiveSession(pid_t pid, std::chrono::milliseconds timeout) : link_(pid, timeout) { read_devices(); }

void LiveSession::read_devices() { devices_ = link_.call<std::vector<Device>>(EngineRequest::kDevices); }

std::optional<double> LiveSession::leave() {
  link_.set_deadline(Clock::now() + kDetachTimeout);
  try {
    return link_.call<double>(EngineRequest::kLeave);
  } catch (const std::runtime_error&) {
    return std::nullopt;  // A detach that fails does not spoil what has been read.
  }
}

std::optional<double> LiveSession::run_briefly(std::chrono::milliseconds duration) {
  const auto paused = link_.call<std::optional<double>>(EngineRequest::kRunBriefly, duration);
  if (!paused) return paused;
  earlier_devices_ = std::move(devices_);
  read_devices();
  return paused;
}

std::shared_ptr<const HostState> LiveSession::host() {
  return std::make_shared<const HostState>(decode_host(capture_host(pid())));
}

void LiveSession::resume_from_hold() { link_.call<void>(EngineRequest::kResumeFromHold); }
void LiveSession::write_full_dump(const std::filesystem::path& path) {
  link_.call<void>(EngineRequest::kWriteFullDump, path.string());
}
ProcessFacts LiveSession::process() {
  auto facts = link_.call<ProcessFacts>(EngineRequest::kProcess);
  facts.pid = pid();  // The engine of a process in a container knows it by another pid.
  facts.job = job_place_of(pid());
  facts.faulted_at = faulted_at_;
  return facts;
}
std::vector<Module> LiveSession::modules() { return link_.call<std::vector<Module>>(EngineRequest::kModules); }
SharedBytes LiveSession::image(const Module& module) {
  auto bytes = link_.call<Bytes>(EngineRequest::kImage, module);
  restore_section_addresses(bytes);
  return SharedBytes::own(std::move(bytes));
}

std::vector<std::optional<CallChain>> LiveSession::callers(std::span<const LaneRef> lanes) {
  auto chains = link_.call<std::vector<std::optional<CallChain>>>(EngineRequest::kCallers, lanes);
  chains.resize(lanes.size());
  return chains;
}

std::optional<WarpRegisters> LiveSession::registers(WarpRef warp) {
  auto all = link_.call<std::optional<WarpRegisters>>(EngineRequest::kRegisters, warp);
  if (all) all->lanes.resize(kLanesPerWarp);
  return all;
}

std::optional<MemoryRegion> LiveSession::shared_memory(WarpRef warp) {
  return link_.call<std::optional<MemoryRegion>>(EngineRequest::kSharedMemory, warp);
}
std::optional<MemoryRegion> LiveSession::local_memory(LaneRef lane) {
  return link_.call<std::optional<MemoryRegion>>(EngineRequest::kLocalMemory, lane);
}

std::optional<Bytes> LiveSession::parameters(DeviceId device, GridId grid, std::uint32_t offset, std::uint32_t size) {
  return link_.call<std::optional<Bytes>>(EngineRequest::kParameters, device, grid, offset, size);
}

std::vector<Context> LiveSession::contexts() { return link_.call<std::vector<Context>>(EngineRequest::kContexts); }

std::optional<RegisterColumn> LiveSession::register_column(WarpRef warp, Register wanted) {
  return link_.call<std::optional<RegisterColumn>>(EngineRequest::kRegisterColumn, warp, wanted);
}

std::optional<Bytes> LiveSession::read(LaneRef lane, MemoryRange range) {
  return link_.call<std::optional<Bytes>>(EngineRequest::kRead, lane, range);
}

}  // namespace warpsight
