#pragma once

#include "core/analysis/code_map.h"
#include "core/cubin/decoder.h"
#include "core/cubin/machine_code.h"
#include "core/model/control.h"
#include "support.h"

namespace warpsight {

// The first warp of a dump, made movable. It computes nothing: it follows jumps, calls and returns, and takes no branch
// that has a condition. That is enough to test where steps end, with no tape of the driver.
class FakeGpu final : public Inspect, public Control {
 public:
  explicit FakeGpu(const std::string& dump_name)
      : dump_(fixture(dump_name)), code_(std::make_unique<CodeMap>(*dump_)), devices_(dump_->devices()) {
    devices_.front().warps.resize(1);
    devices_.front().sm_exceptions.clear();
    warp().exception = ExceptionCode::kNone;
    warp().faulting = 0;
    warp().active = warp().valid;
    const LaneRef lane{warp().ref, first_lane(warp().valid)};
    callers_ = dump_->callers({&lane, 1}).front().value_or(CallChain());
  }

  // Puts the warp at the start of the function that is `levels` calls further out.
  void rewind(std::size_t levels) {
    const CodeAddress inside = levels == 0 ? pc() : callers_.at(levels - 1);
    callers_.erase(callers_.begin(), callers_.begin() + static_cast<std::ptrdiff_t>(levels));
    warp().pcs.fill(locate(inside).function->start);
  }

  // Puts the warp at the start of another kernel, the only one of a relocated image.
  void replace_code(SharedBytes image) {
    image_ = std::move(image);
    code_ = std::make_unique<CodeMap>(*this);
    callers_.clear();
    warp().pcs.fill(devices_.front().grids.front().entry = Cubin(image_).functions().front().start);
  }

  // A warp of another block, which rests where this one does.
  Warp& add_stranger() {
    Warp stranger = warp();
    stranger.ref.slot++;
    stranger.block_idx.x++;
    return devices_.front().warps.emplace_back(stranger);
  }

  int free_runs = 0;
  bool takes_forward_branches = false;
  // A test stands in for the arithmetic: it hears of each instruction, and lays its results over the dump's state.
  std::function<void(const Frame& source, const Instruction& instruction)> on_execute;
  std::function<std::optional<std::uint32_t>(Register source, std::uint32_t lane)> register_in;
  std::map<std::pair<Space, std::uint64_t>, std::uint8_t> memory;
  std::function<std::shared_ptr<const HostState>()> ask_agent = [] { return nullptr; };

  std::shared_ptr<const HostState> host() override { return ask_agent(); }
  ProcessFacts process() override { return {}; }
  const std::vector<Device>& devices() override { return devices_; }
  std::vector<Module> modules() override {
    std::vector<Module> all = dump_->modules();
    if (image_.owner)
      std::erase_if(all, [this](const Module& one) { return one.id != devices_.front().grids.front().module; });
    return all;
  }
  std::vector<Context> contexts() override { return dump_->contexts(); }
  SharedBytes image(const Module& module) override { return image_.owner ? image_ : dump_->image(module); }
  std::vector<std::optional<CallChain>> callers(std::span<const LaneRef> lanes) override {
    return {lanes.size(), callers_};
  }
  bool callers_are_costly() const override { return false; }
  std::optional<WarpRegisters> registers(WarpRef ref) override { return dump_->registers(ref); }
  std::optional<RegisterColumn> register_column(WarpRef ref, Register one) override {
    std::optional<RegisterColumn> column = dump_->register_column(ref, one);
    for (std::uint32_t lane = 0; column && register_in && lane < kLanesPerWarp; lane++)
      (*column)[lane] = register_in(one, lane).value_or((*column)[lane]);
    return column;
  }
  std::optional<Bytes> read(LaneRef lane, MemoryRange range) override {
    std::optional<Bytes> bytes = dump_->read(lane, range);
    for (const auto& [place, value] : memory) {
      if (bytes && place.first == range.space && place.second - range.address < range.size)
        (*bytes)[place.second - range.address] = value;
    }
    return bytes;
  }
  std::optional<MemoryRegion> shared_memory(WarpRef) override { return {}; }
  std::optional<MemoryRegion> local_memory(LaneRef) override { return {}; }
  std::optional<Bytes> parameters(DeviceId, GridId, std::uint32_t, std::uint32_t) override { return {}; }

  void set_breakpoints(const std::set<CodeSite>& sites) override { breakpoints_ = sites; }
  void resume(bool) override {
    free_runs++;
    run([this] { return breakpoints_.contains({devices_.front().id, pc()}); });
    if (!has_exited()) warp().at_breakpoint = 1;
  }
  TargetEvent wait() override { return {TargetEvent::Kind::kStopped, {}}; }
  void step(LaneRef, bool) override {
    run([] { return true; });
  }
  void run_until(const std::vector<WarpRef>&, CodeAddress address) override {
    run([&] { return pc() == address; });
  }

  void catch_on_host(HostCatches) override {}
  void pause() override {}
  void write(LaneRef, Space space, std::uint64_t address, ByteView bytes) override {
    for (const std::uint8_t value : bytes) memory[{space, address++}] = value;
  }
  void write_register(LaneRef, Register, std::uint32_t) override { fail("the fake GPU has no registers to write"); }
  void describe_fault(const std::string&, bool) override {}
  void forgive_fault() override {}
  void detach() override {}
  void kill() override {}

 private:
  Warp& warp() { return devices_.front().warps.front(); }
  bool has_exited() const { return devices_.front().warps.empty(); }
  CodeAddress pc() { return warp().active_pc(); }
  CodePlace locate(CodeAddress address) {
    return code_->locate(devices_.front().id, devices_.front().grid(warp().grid), address);
  }

  void run(const std::function<bool()>& has_arrived) {
    constexpr int kLongestRun = 100'000;
    for (int count = 0; count == 0 || (!has_exited() && !has_arrived()); count++) {
      if (count == kLongestRun) fail("the warp never arrives, and a real GPU would hang");
      execute();
    }
  }

  void execute() {
    using Flow = MachineCode::Flow;
    const CodePlace place = locate(pc());
    const MachineCode code(place.module->cubin().code_of(*place.function), architecture_number(devices_.front().arch));
    const std::uint64_t offset = pc() - place.function->start;
    const Flow flow = code.is_guarded(offset) ? Flow::kPlain : code.flow_at(offset);
    if (on_execute) {
      const auto one = decode(place.module->cubin().code_of(*place.function).subspan(offset, kInstructionSize),
                              architecture_number(devices_.front().arch));
      if (one) on_execute(place.module->frames_at(*place.function, pc()).back(), one->front());
    }
    if (flow == Flow::kExit) return devices_.front().warps.clear();
    CodeAddress next = pc() + kInstructionSize;
    if (flow == Flow::kJump) next = place.function->start + code.branch_target(offset).value_or(0);
    if (takes_forward_branches && code.branch_target(offset) > offset)
      next = place.function->start + code.branch_target(offset).value_or(0);
    if (flow == Flow::kReturn) {
      next = callers_.front();
      callers_.erase(callers_.begin());
    }
    if (flow == Flow::kCall) {
      callers_.insert(callers_.begin(), next);
      const auto absolute = place.module->cubin().pointer_in_code(*place.function, offset);
      next = absolute ? CodeAddress{*absolute} : place.function->start + code.call_target(offset).value_or(0);
    }
    warp().at_breakpoint = 0;
    warp().pcs.fill(next);
  }

  std::unique_ptr<DumpFile> dump_;
  SharedBytes image_;
  std::unique_ptr<CodeMap> code_;
  std::vector<Device> devices_;
  CallChain callers_;
  std::set<CodeSite> breakpoints_;
};

}  // namespace warpsight
