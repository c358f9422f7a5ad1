// The stand-in's Debugger API, which answers from a dump.
#include <cudadebugger.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <list>
#include <thread>
#include <utility>

#include "core/dump/dump_file.h"
#include "device_info.h"
#include "kernel_objects.h"
#include "shared_state.h"
#include "tape.h"

namespace {

using namespace warpsight;
using U32 = std::uint32_t;
using U64 = std::uint64_t;

constexpr U64 kBankMark = U64{1} << 63;

standin::SharedState* state;
std::unique_ptr<DumpFile> dump;
std::list<CUDBGEvent> events;
bool is_attach_pending;
bool is_detach_pending = false;
bool has_resumed = false;
bool has_given_up = false;
bool has_missed_stop = false;  // The GPU is stopped, and the driver takes it for running.

const Device& device() { return dump->devices().front(); }
WarpRef warp_at(U32 sm, U32 slot) { return {device().id, sm, slot}; }
CUDBGResult result_of(bool has_worked) { return has_worked ? CUDBG_SUCCESS : CUDBG_ERROR_INTERNAL; }

// Before its fault, the GPU is idle.
bool shows_dump() { return state->is_faulted || !state->has("fault"); }

void post(CUDBGEventKind kind) { events.push_back({kind, {}}); }

// False while the target waits before cuInit.
bool find_target() {
  const std::string path = standin::state_path("target", getpid());
  if (state != nullptr || access(path.c_str(), F_OK) != 0) return state != nullptr;
  state = &standin::map_state(path);
  dump = DumpFile::open(state->dump.data());
  return true;
}

void complete_attach() {
  state->linger_if_slow();
  for (U32 dev = 0; dev < state->device_count(); dev++) {
    if (!state->has("drops-event")) {
      post(CUDBG_EVENT_CTX_CREATE);
      events.back().cases.contextCreate = {dev, 0, dev + 1};
    }
    for (const Module& module : dump->modules()) {
      post(CUDBG_EVENT_ELF_IMAGE_LOADED);
      events.back().cases.elfImageLoaded = {dev, dev + 1, raw(module.id), module.size, raw(module.id), 0};
    }
  }
  post(CUDBG_EVENT_ATTACH_COMPLETE);
  is_attach_pending = false;
  state->record("attached");
}

void complete_detach() {
  state->is_attached = false;
  post(CUDBG_EVENT_DETACH_COMPLETE);
  is_detach_pending = false;
}

void ask_kernel_driver_to_suspend(U32 dev) {
  namespace rm = protocol::kernel_driver;
  constexpr rm::Handle kOwnClient = standin::kClient + 1;
  rm::Debugger target{0, standin::kClient, standin::compute_object_of(static_cast<int>(dev))};
  rm::Allocation debugger{kOwnClient, kOwnClient, rm::kFirstHandle + dev, rm::kDebuggerClass, &target};
  ioctl(standin::kControlFile, _IOWR(rm::kIoctlType, rm::kAllocate, rm::Allocation), &debugger);
  rm::Control call{kOwnClient, debugger.object, rm::kSuspendContext, 0, nullptr, 0, 0};
  ioctl(standin::kControlFile, _IOWR(rm::kIoctlType, rm::kControl, rm::Control), &call);
}

CUDBGResult copy_out(ByteView from, U64 offset, void* to, U64 size) {
  if (offset > from.size() || size > from.size() - offset) return CUDBG_ERROR_INVALID_MEMORY_ACCESS;
  std::ranges::copy(from.subspan(offset, size), static_cast<std::uint8_t*>(to));
  return CUDBG_SUCCESS;
}

CUDBGResult copy_words(const std::vector<U32>& from, U32 count, U32* to, U32 first = 0) {
  return copy_out(bytes_in(from), U64{first} * 4, to, U64{count} * 4);
}

CUDBGResult copy_memory(const std::optional<MemoryRegion>& region, U64 address, void* to, U32 size) {
  return region ? copy_out(region->bytes, address - region->base, to, size) : CUDBG_ERROR_INVALID_MEMORY_ACCESS;
}

WarpRegisters registers_of(U32 sm, U32 slot) {
  return dump->registers(warp_at(sm, slot)).value_or(WarpRegisters{std::vector<LaneRegisters>(kLanesPerWarp), {}});
}

template <std::string Device::* Field>
CUDBGResult get_text(U32, char* text, U32 size) {
  text[(device().*Field).copy(text, size - 1)] = 0;
  return CUDBG_SUCCESS;
}

template <U32 DeviceShape::* Field>
CUDBGResult get_number(U32, U32* number) {
  *number = device().shape.*Field;
  return CUDBG_SUCCESS;
}

void add_session_calls(CUDBGAPI_st& api) {
  api.initialize = [] {
    return find_target() && state->has("fail-initialize") ? CUDBG_ERROR_INITIALIZATION_FAILURE : CUDBG_SUCCESS;
  };
  api.initializeAttachStub = [] { return result_of(is_attach_pending = true); };
  api.setNotifyNewEventCallback41 = [](CUDBGNotifyNewEventCallback41) { return CUDBG_SUCCESS; };
  api.setKernelLaunchNotificationMode = [](CUDBGKernelLaunchNotifyMode) { return CUDBG_SUCCESS; };
  api.clearAttachState = [] { return CUDBG_SUCCESS; };
  api.acknowledgeSyncEvents = [] {
    state->awaits_acknowledgement = false;
    return CUDBG_SUCCESS;
  };
  api.getErrorStringEx = [](char*, U32, U32*) { return CUDBG_SUCCESS; };
  api.getNextEvent = [](CUDBGEventQueueType queue, CUDBGEvent* event) {
    if (state == nullptr) is_attach_pending = find_target();
    if (state == nullptr) return CUDBG_ERROR_NO_EVENT_AVAILABLE;
    if (is_attach_pending &&
        (!state->has("stall-attach") || (state->has("fault") ? state->is_faulted : state->is_signalled)))
      complete_attach();
    if (is_detach_pending && state->is_signalled) complete_detach();
    if (state->has_stop_event.exchange(false)) post(CUDBG_EVENT_ALL_DEVICES_SUSPENDED);
    if (queue == CUDBG_EVENT_QUEUE_TYPE_SYNC && state->has_load_event.exchange(false))
      post(CUDBG_EVENT_FUNCTIONS_LOADED);
    if (events.empty()) return CUDBG_ERROR_NO_EVENT_AVAILABLE;
    *event = events.front();
    events.pop_front();
    return CUDBG_SUCCESS;
  };
  api.suspendDevice = [](U32 dev) {
    if (state->has("fail-suspend") && dev + 1 == state->device_count()) return CUDBG_ERROR_INTERNAL;
    state->linger_if_slow();
    while (has_resumed && state->has("stall-restop") && !state->is_signalled)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    static int stops = 0;
    has_given_up = (state->has("never-stops") || state->has("stops-late")) && (state->suspended >> dev & 1) == 0;
    has_missed_stop = has_given_up && (state->has("stops-late") || ++stops == 3);
    if (has_given_up) std::this_thread::sleep_for(std::chrono::seconds(5));
    ask_kernel_driver_to_suspend(dev);
    state->suspended |= 1U << dev;
    state->record("suspend " + std::to_string(dev));
    return CUDBG_SUCCESS;
  };
  api.resumeDevice = [](U32 dev) {
    if (has_missed_stop) return CUDBG_SUCCESS;
    state->linger_if_slow();
    state->record("resume " + std::to_string(dev));
    has_resumed = true;
    state->is_swallowed = state->is_faulted.load();
    state->suspended &= ~(1U << dev);
    if (state->has("loses-context")) {
      post(CUDBG_EVENT_CTX_DESTROY);
      events.back().cases.contextDestroy = {dev, 0, dev + 1};
    }
    return CUDBG_SUCCESS;
  };
  api.requestCleanupOnDetach = [](U32) {
    state->linger_if_slow();
    is_detach_pending = state->has("stall-detach");
    if (!is_detach_pending) complete_detach();
    return CUDBG_SUCCESS;
  };
  api.setBreakpoint = api.unsetBreakpoint = [](U32, U64) { return CUDBG_SUCCESS; };
  api.finalize = [] {
    if (state != nullptr) state->record("detached");
    return CUDBG_SUCCESS;
  };
}

void add_device_calls(CUDBGAPI_st& api) {
  api.getDeviceName = get_text<&Device::name>;
  api.getDeviceType = get_text<&Device::chip>;
  api.getSmType = get_text<&Device::arch>;
  api.getNumSMs = get_number<&DeviceShape::sms>;
  api.getNumWarps = get_number<&DeviceShape::warps_per_sm>;
  api.getNumRegisters = get_number<&DeviceShape::registers>;
  api.getNumPredicates = get_number<&DeviceShape::predicates>;
  api.getNumUniformRegisters = get_number<&DeviceShape::uniform_registers>;
  api.getNumUniformPredicates = get_number<&DeviceShape::uniform_predicates>;
  api.getDevicePCIBusInfo = [](U32, U32*, U32*) { return CUDBG_SUCCESS; };
  api.getDeviceInfoSizes = [](U32, CUDBGDeviceInfoSizes* sizes) {
    *sizes = standin::device_info_sizes();
    return CUDBG_SUCCESS;
  };
  api.getDeviceInfo = [](U32 dev, CUDBGDeviceInfoQueryType_t, void* buffer, U32, U32* length) {
    if (state->has("fail-list") || (state->suspended >> dev & 1) == 0) return CUDBG_ERROR_INTERNAL;
    const Bytes response =
        standin::encode_device_info(shows_dump() && !has_given_up ? device().warps : std::vector<Warp>());
    *length = static_cast<U32>(response.size());
    return copy_out(response, 0, buffer, response.size());
  };
  api.readSmException = [](U32, U32 sm, CUDBGException_t* exception, U64* pc, bool* has_pc) {
    const auto held = std::ranges::find(device().sm_exceptions, sm, &SmException::sm);
    if (held == device().sm_exceptions.end() || !shows_dump()) return CUDBG_SUCCESS;
    *exception = static_cast<CUDBGException_t>(held->exception);
    *pc = raw(held->error_pc);
    *has_pc = *pc != 0;
    return CUDBG_SUCCESS;
  };
  api.getGridInfo = [](U32, U64 id, CUDBGGridInfo* info) {
    const Grid* grid = device().grid(GridId{id});
    if (grid == nullptr) return CUDBG_ERROR_INVALID_GRID;
    info->context = raw(grid->context);
    info->module = raw(grid->module);
    info->functionEntry = raw(grid->entry);
    info->gridDim = standin::to_driver(grid->grid_dim);
    info->blockDim = standin::to_driver(grid->block_dim);
    return CUDBG_SUCCESS;
  };
  api.getElfImageByHandle = [](U32, U64 handle, CUDBGElfImageType, void* image, U64 size) {
    return copy_out(dump->image({ModuleId{handle}, {}, size, device().id}).view, 0, image, size);
  };
  api.generateCoredump = [](const char* path, CUDBGCoredumpGenerationFlags) {
    const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path, "wb"), std::fclose);
    return result_of(file && std::fwrite(dump->bytes().view.data(), dump->bytes().view.size(), 1, file.get()) == 1);
  };
  // A constant bank is given an address that no memory has, made of the grid's id and the bank's number.
  api.getConstBankAddress = [](U32, U64 grid, U32 bank, U64* address, U32* size) {
    *address = kBankMark | grid << 32 | U64{bank} << 24;
    *size = 65536;
    return CUDBG_SUCCESS;
  };
  api.isDeviceCodeAddress = [](std::uintptr_t, bool*) { return CUDBG_ERROR_NOT_SUPPORTED; };
  api.readGlobalMemory = [](U64 address, void* to, U32 size) {
    if (address < kBankMark) {
      std::optional<Bytes> bytes = dump->read({}, {address, size, Space::kGlobal});
      if (!bytes && state->has("endless-memory")) {
        std::this_thread::sleep_for(std::chrono::milliseconds(8));
        bytes.emplace(size);
      }
      return copy_out(bytes.value_or(Bytes()), 0, to, size);
    }
    const auto warp = std::ranges::find(device().warps, GridId{(address - kBankMark) >> 32}, &Warp::grid);
    if (warp == device().warps.end()) return CUDBG_ERROR_INVALID_MEMORY_ACCESS;
    const MemoryRange range{address & 0xffffff, size,
                            (address >> 24 & 0xff) == 0 ? Space::kParameter : Space::kConstant};
    return copy_out(dump->read({warp->ref, first_lane(warp->valid)}, range).value_or(Bytes()), 0, to, size);
  };
}

void add_warp_calls(CUDBGAPI_st& api) {
  api.readWarpState127 = [](U32, U32 sm, U32 slot, CUDBGWarpState127* out) {
    const Warp& warp = *std::ranges::find(device().warps, warp_at(sm, slot), &Warp::ref);
    for (const U32 lane : SetBits(warp.faulting))
      out->lane[lane].exception = static_cast<CUDBGException_t>(warp.exception);
    return CUDBG_SUCCESS;
  };
  api.readAllVirtualReturnAddresses = [](U32, U32 sm, U32 slot, U32 lane, U64* addresses, U32 room, U32* depth, U32*) {
    if (state->has("slow-callers")) std::this_thread::sleep_for(std::chrono::milliseconds(8));
    const LaneRef wanted{warp_at(sm, slot), lane};
    const CallChain chain = dump->callers({&wanted, 1}).front().value_or(CallChain());
    *depth = static_cast<U32>(chain.size());
    return copy_out(bytes_in(chain), 0, addresses, U64{std::min(*depth, room)} * 8);
  };
  api.readWarpResources = [](U32, U32 sm, U32 slot, CUDBGWarpResources* resources) {
    const auto shared = dump->shared_memory(warp_at(sm, slot));
    const auto registers =
        std::ranges::max(registers_of(sm, slot).lanes, {}, [](const auto& one) { return one.general.size(); });
    *resources = {static_cast<U32>(shared ? shared->bytes.size() : 0), static_cast<U32>(registers.general.size())};
    return result_of(!registers.general.empty());
  };
  api.readRegisterRange60 = [](U32, U32 sm, U32 slot, U32 lane, U32 first, U32 count, U32* to) {
    return copy_words(registers_of(sm, slot).lanes[lane].general, count, to, first);
  };
  api.readGenericMemory = [](U32, U32 sm, U32 slot, U32 lane, U64 address, void* to, U32 size) {
    return copy_out(dump->read({warp_at(sm, slot), lane}, {address, size, Space::kGeneric}).value_or(Bytes()), 0, to,
                    size);
  };
  api.readPredicates = [](U32, U32 sm, U32 slot, U32 lane, U32 count, U32* to) {
    return copy_words(registers_of(sm, slot).lanes[lane].predicates, count, to);
  };
  api.readUniformRegisterRange = [](U32, U32 sm, U32 slot, U32 first, U32 count, U32* to) {
    return copy_words(registers_of(sm, slot).uniform.general, count, to, first);
  };
  api.readUniformPredicates = [](U32, U32 sm, U32 slot, U32 count, U32* to) {
    return copy_words(registers_of(sm, slot).uniform.predicates, count, to);
  };
  api.readSharedMemory = [](U32, U32 sm, U32 slot, U64 address, void* to, U32 size) {
    return copy_memory(dump->shared_memory(warp_at(sm, slot)), address, to, size);
  };
  api.readLocalMemory = [](U32, U32 sm, U32 slot, U32 lane, U64 address, void* to, U32 size) {
    return copy_memory(dump->local_memory({warp_at(sm, slot), lane}), address, to, size);
  };
}

}  // namespace

// Calls that are not filled in are null, so an engine that makes one crashes its test.
extern "C" [[gnu::visibility("default")]] CUDBGResult cudbgGetAPI(U32, U32, U32, CUDBGAPI* api) {
  static CUDBGAPI_st table{};
  add_session_calls(table);
  add_device_calls(table);
  add_warp_calls(table);
  if (const char* tape = std::getenv("STANDIN_TAPE")) standin::replay_tape(table, tape, find_target);
  *api = &table;
  return CUDBG_SUCCESS;
}
