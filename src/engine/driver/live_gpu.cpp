#include "engine/driver/live_gpu.h"

#include <unistd.h>

#include <algorithm>
#include <ranges>

#include "base/failure.h"

namespace warpsight {
namespace {

constexpr std::uint32_t kDeepestStack = 4096;
constexpr int kMostStops = 3;

bool would_lose_by_running(const Device& device) {
  return device.has_fault() ||
         std::ranges::any_of(device.warps, [](const Warp& warp) { return warp.at_breakpoint != 0; });
}

// Newer headers give the name to a new function, and keep the one that every driver has under another.
template <typename Table>
auto register_range_reader(const Table* table) {
  if constexpr (requires { table->readRegisterRange60; }) {
    return table->readRegisterRange60;
  } else {
    return table->readRegisterRange;
  }
}

// A thread's local memory ends here and grows downwards, by at most 512 KiB.
constexpr std::uint64_t kLocalTop = 1 << 24;
constexpr std::uint64_t kLargestLocal = 512 << 10;

}  // namespace

void LiveGpu::stop() {
  const std::set<DeviceId> doubtful = attachment_.suspend();
  devices_.clear();
  lowest_local_addresses_.clear();
  for (const DeviceId id : attachment_.suspended_devices()) {
    Device device = look_at(id);
    bool is_doubtful = doubtful.contains(id) && attachment_.status().is_held == 0;
    for (int stops = 1; is_doubtful && !would_lose_by_running(device); stops++) {
      if (stops == kMostStops)
        fail("the driver did not stop GPU {} in {} tries, as happens when debuggers share it; try again", raw(id),
             stops);
      is_doubtful = !attachment_.suspend_again(id);
      device = look_at(id);
    }
    devices_.push_back(std::move(device));
  }
  if (attachment_.status().is_held != 0) look_for_held_fault(!doubtful.empty());
  excuses_breaks_ = false;
}

// A stop that shows no fault of a held program has not taken effect, or has done so unnoticed. To let the GPU run
// would lose the fault, so the driver is only made to look again.
void LiveGpu::look_for_held_fault(bool is_doubtful) {
  const auto shows_fault = [is_doubtful](const Device& device) {
    return is_doubtful ? std::ranges::any_of(device.warps, &Warp::has_fault) : device.has_fault();
  };
  for (int stops = 1; stops < kMostStops && std::ranges::none_of(devices_, shows_fault); stops++) {
    for (Device& device : devices_) {
      attachment_.suspend_without_running(device.id);
      device = look_at(device.id);
    }
  }
}

Device LiveGpu::look_at(DeviceId id) {
  Device device = describe(id);
  read_warps(device);
  read_grids(device);
  read_exceptions(device);
  return device;
}

void LiveGpu::forgive_traps() {
  for (Device& device : devices_) {
    for (Warp& warp : device.warps) {
      if (std::exchange(warp.trapped, 0) != 0) forgiven_.insert(warp.ref);
    }
  }
}

Device LiveGpu::describe(DeviceId id) const {
  const std::uint32_t dev = raw(id);
  const auto text = [&](auto read) {
    std::array<char, 256> buffer{};
    api_.check(read(dev, buffer.data(), buffer.size() - 1), "describe the GPU");
    return std::string(buffer.data());
  };
  const auto number = [&](auto read) {
    std::uint32_t value = 0;
    api_.check(read(dev, &value), "describe the GPU");
    return value;
  };
  Device device;
  device.id = id;
  device.name = text(api_->getDeviceName);
  device.chip = text(api_->getDeviceType);
  device.arch = text(api_->getSmType);
  device.shape = {0,
                  0,
                  number(api_->getNumSMs),
                  number(api_->getNumWarps),
                  number(api_->getNumRegisters),
                  number(api_->getNumPredicates),
                  number(api_->getNumUniformRegisters),
                  number(api_->getNumUniformPredicates)};
  api_->getDevicePCIBusInfo(dev, &device.shape.pci_bus, &device.shape.pci_device);
  const protocol::Status& status = attachment_.status();
  for (const protocol::Gpu& gpu : std::span(status.gpus).first(status.gpu_count)) {
    if (std::cmp_not_equal(gpu.ordinal, dev)) continue;
    device.has_watchdog = gpu.has_watchdog != 0;
    device.can_be_preempted = gpu.can_be_preempted != 0;
  }
  return device;
}

void LiveGpu::read_warps(Device& device) {
  CUDBGDeviceInfoSizes sizes{};
  api_.check(api_->getDeviceInfoSizes(raw(device.id), &sizes), "list the warps");
  WarpTable& table = tables_.try_emplace(device.id, device.id, device.shape.sms, sizes).first->second;
  // The buffer has megabytes, so it is not cleared: a step fills a few hundred bytes.
  const auto buffer =
      std::make_unique_for_overwrite<std::uint8_t[]>(table.buffer_size());  // NOLINT(modernize-avoid-c-arrays)
  std::uint32_t length = 0;
  api_.check(api_->getDeviceInfo(raw(device.id), CUDBG_RESPONSE_TYPE_FULL, buffer.get(), table.buffer_size(), &length),
             "list the warps");
  table.apply({buffer.get(), std::min(length, table.buffer_size())});
  device.warps = table.warps();
  for (Warp& warp : device.warps) {
    if (forgiven_.contains(warp.ref)) warp.trapped = 0;
    if (warp.trapped != 0 && excuses_breaks_) planted_.insert({device.id, warp.active_pc()});
    if (warp.trapped != 0 && planted_.contains({device.id, warp.active_pc()}))
      std::swap(warp.trapped, warp.at_breakpoint);
  }
}

void LiveGpu::read_grids(Device& device) const {
  std::set<GridId> ids;
  for (const Warp& warp : device.warps) ids.insert(warp.grid);
  for (const GridId id : ids) {
    CUDBGGridInfo info{};
    if (api_->getGridInfo(raw(device.id), raw(id), &info) != CUDBG_SUCCESS) continue;
    device.grids.push_back({id, ContextId{info.context}, ModuleId{info.module}, CodeAddress{info.functionEntry},
                            to_dim3(info.gridDim), to_dim3(info.blockDim), to_dim3(info.clusterDim), info.tid});
  }
}

void LiveGpu::read_exceptions(Device& device) const {
  // getDeviceInfo's mask of faulted multiprocessors leaves out those whose warps have all exited.
  for (std::uint32_t sm = 0; sm < device.shape.sms; sm++) {
    CUDBGException_t exception = CUDBG_EXCEPTION_NONE;
    std::uint64_t pc = 0;
    bool has_pc = false;
    if (api_->readSmException(raw(device.id), sm, &exception, &pc, &has_pc) == CUDBG_SUCCESS &&
        exception != CUDBG_EXCEPTION_NONE) {
      device.sm_exceptions.push_back({sm, ExceptionCode{exception}, CodeAddress{has_pc ? pc : 0}});
    }
  }
  for (Warp& warp : device.warps) {
    if (warp.exception == ExceptionCode::kNone) continue;
    warp.faulting = warp.valid;
    CUDBGWarpState127 state{};
    if (raw(warp.exception) != CUDBG_EXCEPTION_WARP_ASSERT ||
        api_->readWarpState127(raw(device.id), warp.ref.sm, warp.ref.slot, &state) != CUDBG_SUCCESS) {
      continue;
    }
    for (const std::uint32_t lane : SetBits(warp.valid)) {
      if (state.lane[lane].exception == CUDBG_EXCEPTION_NONE) warp.faulting &= ~lane_bit(lane);
    }
  }
}

void LiveGpu::write_full_dump(const std::filesystem::path& path) {
  api_.check(api_->generateCoredump(path.c_str(), CUDBG_COREDUMP_SKIP_NONRELOCATED_ELF_IMAGES), "write the dump");
}

ProcessFacts LiveGpu::process() {
  return facts_with_fault_pages(attachment_.pid(), ask_agent(attachment_.pid(), protocol::Operation::kStatus));
}

std::vector<Module> LiveGpu::modules() {
  std::vector<Module> all;
  for (const Attachment::Image& image : std::views::values(attachment_.images())) all.push_back(image.module);
  return all;
}

SharedBytes LiveGpu::image(const Module& module) {
  const auto known = attachment_.images().find({module.device, module.id});
  if (known == attachment_.images().end()) fail("it has been unloaded");
  Bytes bytes(known->second.module.size);
  api_.check(api_->getElfImageByHandle(raw(module.device), known->second.handle, CUDBG_ELF_IMAGE_TYPE_RELOCATED,
                                       bytes.data(), bytes.size()),
             "give its image");
  return SharedBytes::own(std::move(bytes));
}

std::vector<std::optional<CallChain>> LiveGpu::callers(std::span<const LaneRef> lanes) {
  std::vector<std::optional<CallChain>> chains;
  std::vector<std::uint64_t> addresses(64);
  for (const auto& [warp, lane] : lanes) {
    std::uint32_t depth = 0;
    std::uint32_t in_system_call = 0;
    const auto read = [&] {
      return api_->readAllVirtualReturnAddresses(raw(warp.device), warp.sm, warp.slot, lane, addresses.data(),
                                                 static_cast<std::uint32_t>(addresses.size()), &depth,
                                                 &in_system_call) == CUDBG_SUCCESS;
    };
    bool was_read = read();
    if ((!was_read || depth > addresses.size()) && addresses.size() < kDeepestStack) {
      addresses.resize(kDeepestStack);
      was_read = read();
    }
    std::optional<CallChain>& chain = chains.emplace_back();
    if (!was_read) continue;
    chain.emplace();
    for (const std::uint64_t address : std::views::take(addresses, depth)) chain->push_back(CodeAddress{address});
  }
  return chains;
}

std::pair<const Device*, const Warp*> LiveGpu::find(WarpRef ref) const {
  for (const Device& device : devices_) {
    if (const Warp* warp = device.warp(ref)) return {&device, warp};
  }
  fail("there is no such warp");
}

std::optional<WarpRegisters> LiveGpu::registers(WarpRef ref) {
  const auto [device, warp] = find(ref);
  const std::uint32_t dev = raw(ref.device);
  CUDBGWarpResources resources{};
  if (api_->readWarpResources(dev, ref.sm, ref.slot, &resources) != CUDBG_SUCCESS) return std::nullopt;
  const DeviceShape& shape = device->shape;
  const std::uint32_t count = std::min(std::uint32_t{resources.numRegisters}, shape.registers);
  const auto sized = [](std::uint32_t general, std::uint32_t predicates) {
    return LaneRegisters{std::vector<std::uint32_t>(general), std::vector<std::uint32_t>(predicates)};
  };
  WarpRegisters all{std::vector<LaneRegisters>(kLanesPerWarp),
                    sized(shape.uniform_registers, shape.uniform_predicates)};
  if (api_->readUniformRegisterRange(dev, ref.sm, ref.slot, 0, shape.uniform_registers, all.uniform.general.data()) !=
          CUDBG_SUCCESS ||
      api_->readUniformPredicates(dev, ref.sm, ref.slot, shape.uniform_predicates, all.uniform.predicates.data()) !=
          CUDBG_SUCCESS) {
    all.uniform = {};
  }
  for (const std::uint32_t lane : SetBits(warp->valid)) {
    LaneRegisters& own = all.lanes[lane] = sized(count, shape.predicates);
    if (register_range_reader(api_.operator->())(dev, ref.sm, ref.slot, lane, 0, count, own.general.data()) !=
            CUDBG_SUCCESS ||
        api_->readPredicates(dev, ref.sm, ref.slot, lane, shape.predicates, own.predicates.data()) != CUDBG_SUCCESS) {
      return std::nullopt;
    }
  }
  return all;
}

std::optional<RegisterColumn> LiveGpu::register_column(WarpRef ref, Register wanted) {
  using enum Register::File;
  const auto [device, warp] = find(ref);
  const std::uint32_t dev = raw(ref.device);
  const DeviceShape& shape = device->shape;
  std::vector<std::uint32_t> predicates(wanted.is_uniform() ? shape.uniform_predicates : shape.predicates);
  const auto count = static_cast<std::uint32_t>(predicates.size());
  const bool is_predicate = wanted.file == kPredicate || wanted.file == kUniformPredicate;
  if (wanted.number >= (is_predicate ? count : wanted.is_uniform() ? shape.uniform_registers : shape.registers))
    return std::nullopt;
  const auto read_one = [&](std::uint32_t lane, std::uint32_t* value) {
    if (wanted.file == kGeneral)
      return register_range_reader(api_.operator->())(dev, ref.sm, ref.slot, lane, wanted.number, 1, value);
    if (wanted.file == kUniform) return api_->readUniformRegisterRange(dev, ref.sm, ref.slot, wanted.number, 1, value);
    const CUDBGResult result = wanted.file == kPredicate
                                   ? api_->readPredicates(dev, ref.sm, ref.slot, lane, count, predicates.data())
                                   : api_->readUniformPredicates(dev, ref.sm, ref.slot, count, predicates.data());
    *value = predicates[wanted.number];
    return result;
  };
  RegisterColumn column{};
  for (const std::uint32_t lane : SetBits(wanted.is_uniform() ? 1 : warp->valid)) {
    if (read_one(lane, &column[lane]) != CUDBG_SUCCESS) return std::nullopt;
  }
  if (wanted.is_uniform()) column.fill(column.front());
  return column;
}

std::optional<MemoryRegion> LiveGpu::shared_memory(WarpRef warp) {
  CUDBGWarpResources resources{};
  if (api_->readWarpResources(raw(warp.device), warp.sm, warp.slot, &resources) != CUDBG_SUCCESS) return std::nullopt;
  MemoryRegion region{0, Bytes(resources.sharedMemSize)};
  if (region.bytes.empty() || api_->readSharedMemory(raw(warp.device), warp.sm, warp.slot, 0, region.bytes.data(),
                                                     resources.sharedMemSize) == CUDBG_SUCCESS) {
    return region;
  }
  return std::nullopt;
}

// The driver does not say how much local memory a warp has, but refuses to read outside it.
std::uint64_t LiveGpu::lowest_local_address(LaneRef lane) {
  constexpr std::uint64_t kStep = 16;
  const auto [known, is_new] = lowest_local_addresses_.try_emplace(lane.warp);
  if (!is_new) return known->second;
  const auto steps = std::views::iota((kLocalTop - kLargestLocal) / kStep, kLocalTop / kStep);
  const auto first_readable = std::ranges::partition_point(steps, [&](std::uint64_t step) {
    std::uint32_t word = 0;
    return api_->readLocalMemory(raw(lane.warp.device), lane.warp.sm, lane.warp.slot, lane.lane, step * kStep, &word,
                                 sizeof word) != CUDBG_SUCCESS;
  });
  return known->second = first_readable == steps.end() ? kLocalTop : *first_readable * kStep;
}

std::optional<MemoryRegion> LiveGpu::local_memory(LaneRef lane) {
  const std::uint64_t base = lowest_local_address(lane);
  MemoryRegion region{base, Bytes(kLocalTop - base)};
  if (region.bytes.empty() ||
      api_->readLocalMemory(raw(lane.warp.device), lane.warp.sm, lane.warp.slot, lane.lane, base, region.bytes.data(),
                            static_cast<std::uint32_t>(region.bytes.size())) != CUDBG_SUCCESS) {
    return std::nullopt;
  }
  return region;
}

std::optional<std::uint64_t> LiveGpu::constant_address(DeviceId device, GridId grid, MemoryRange range) const {
  std::uint64_t bank = 0;
  std::uint32_t size = 0;
  if (api_->getConstBankAddress(raw(device), raw(grid), constant_bank_of(range.space), &bank, &size) != CUDBG_SUCCESS)
    return std::nullopt;
  if (range.address > size || range.size > size - range.address) return std::nullopt;
  return bank + range.address;
}

std::optional<Bytes> LiveGpu::parameters(DeviceId device, GridId grid, std::uint32_t offset, std::uint32_t size) {
  const std::optional<std::uint64_t> address = constant_address(device, grid, {offset, size, Space::kParameter});
  return address ? read({}, {*address, size, Space::kGlobal}) : std::nullopt;
}

bool LiveGpu::is_code(CodeAddress address) const {
  bool is_inside = false;
  return api_->isDeviceCodeAddress(raw(address), &is_inside) == CUDBG_SUCCESS && is_inside;
}

std::optional<Bytes> LiveGpu::read(LaneRef lane, MemoryRange range) {
  const auto [device, sm, slot] = lane.warp;
  Bytes bytes(range.size);
  if (bytes.empty()) return bytes;
  CUDBGResult result = CUDBG_ERROR_INVALID_ARGS;
  switch (range.space) {
    case Space::kGeneric:
      result = api_->readGenericMemory(raw(device), sm, slot, lane.lane, range.address, bytes.data(), range.size);
      break;
    case Space::kGlobal: result = api_->readGlobalMemory(range.address, bytes.data(), range.size); break;
    case Space::kShared:
      result = api_->readSharedMemory(raw(device), sm, slot, range.address, bytes.data(), range.size);
      break;
    case Space::kLocal:
      result = api_->readLocalMemory(raw(device), sm, slot, lane.lane, range.address, bytes.data(), range.size);
      break;
    case Space::kParameter:
    case Space::kConstant:
      if (const auto address = constant_address(device, find(lane.warp).second->grid, range))
        return read(lane, {*address, range.size, Space::kGlobal});
  }
  if (result == CUDBG_SUCCESS) return bytes;
  // Pinned and managed memory may be on the host, where the driver leaves the reading to us.
  const bool is_on_host = result == CUDBG_ERROR_ADDRESS_NOT_IN_DEVICE_MEM;
  if (is_on_host &&
      pread(attachment_.host_memory(), bytes.data(), range.size, static_cast<off_t>(range.address)) == range.size)
    return bytes;
  return std::nullopt;
}

// The API does not give the windows. Constant bank 0 has them, at places that are undocumented, so each is tried out.
void LiveGpu::find_windows(Context& context, const Warp& warp) {
  const LaneRef lane{warp.ref, first_lane(warp.valid)};
  const auto window = [&](std::uint32_t place, MemoryRange sample) -> std::uint64_t {
    const std::optional<Bytes> word = read(lane, {place, 8, Space::kParameter});
    const std::uint64_t base = word ? ByteReader(*word, "constant bank 0").read<std::uint64_t>() : 0;
    const std::optional<Bytes> content = base != 0 && base % kLocalTop == 0 ? read(lane, sample) : std::nullopt;
    return content && content == read(lane, {base + sample.address, sample.size, Space::kGeneric}) ? base : 0;
  };
  const std::uint64_t stack = lowest_local_address(lane);
  context.shared_window = window(0x18, {0, 4, Space::kShared});
  context.local_window = window(
      0x20, {stack, static_cast<std::uint32_t>(std::min<std::uint64_t>(kLocalTop - stack, 4096)), Space::kLocal});
}

std::vector<Context> LiveGpu::contexts() {
  std::vector<Context> all;
  for (const auto& [id, device_id] : attachment_.contexts()) {
    Context& context = all.emplace_back(Context{id, 0, 0, device_id});
    for (const Device& device : devices_) {
      const auto warp = std::ranges::find_if(device.warps, [&](const Warp& one) {
        return device.grid(one.grid) != nullptr && device.grid(one.grid)->context == context.id;
      });
      if (warp != device.warps.end()) find_windows(context, *warp);
    }
  }
  return all;
}

}  // namespace warpsight
