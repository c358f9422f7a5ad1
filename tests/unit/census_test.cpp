#include "core/analysis/groups.h"
#include "support.h"

namespace warpsight {
namespace {

// Many copies of one warp of the "calls" fixture that is inside a called function, with callers as costly as live ones.
class Crowd final : public Inspect {
 public:
  Crowd(std::uint32_t warps, std::uint32_t odd_one_in) : odd_one_in_(odd_one_in), devices_(dump_->devices()) {
    std::set<CallChain> chains;
    for (const Warp& warp : devices_[0].warps) {
      const LaneRef lane{warp.ref, kLanesPerWarp - 1};
      chains.insert(dump_->callers({&lane, 1}).front().value_or(CallChain()));
    }
    chains_.assign(chains.begin(), chains.end());
    Warp model = devices_[0].warps.front();
    model.pcs.fill(model.pcs.front());
    devices_[0].warps.assign(warps, model);
    for (std::uint32_t index = 0; index < warps; index++) devices_[0].warps[index].ref = {{}, index, 0};
  }

  std::vector<std::optional<CallChain>> callers(std::span<const LaneRef> lanes) override {
    reads += lanes.size();
    std::vector<std::optional<CallChain>> chains;
    for (const LaneRef& lane : lanes) chains.emplace_back(chains_.at(lane.warp.sm % odd_one_in_ == 1 ? 1 : 0));
    return chains;
  }

  bool callers_are_costly() const override { return true; }
  ProcessFacts process() override { return {}; }
  const std::vector<Device>& devices() override { return devices_; }
  std::vector<Module> modules() override { return dump_->modules(); }
  std::vector<Context> contexts() override { return {}; }
  std::optional<RegisterColumn> register_column(WarpRef, Register) override { return {}; }
  std::optional<Bytes> read(LaneRef, MemoryRange) override { return {}; }
  SharedBytes image(const Module& module) override { return dump_->image(module); }
  std::optional<WarpRegisters> registers(WarpRef) override { return std::nullopt; }
  std::optional<MemoryRegion> shared_memory(WarpRef) override { return std::nullopt; }
  std::optional<MemoryRegion> local_memory(LaneRef) override { return std::nullopt; }
  std::optional<Bytes> parameters(DeviceId, GridId, std::uint32_t, std::uint32_t) override { return std::nullopt; }

  std::vector<Group> groups(CallerDetail detail) { return ReportMaker(*this, detail).finish().kernels.at(0).groups; }

  std::size_t reads = 0;

 private:
  std::uint32_t odd_one_in_;
  std::unique_ptr<DumpFile> dump_ = fixture("calls");
  std::vector<Device> devices_;
  std::vector<CallChain> chains_;
};

TEST(Census, SamplesAFullGpuAndSaysSo) {
  Crowd crowd(8448, 1);
  const std::vector<Group> groups = crowd.groups(CallerDetail::kSampledIfMany);
  ASSERT_EQ(groups.size(), 1);
  EXPECT_EQ(groups[0].threads, 270336);
  EXPECT_TRUE(groups[0].callers_sampled && groups[0].callers_known);
  EXPECT_EQ(crowd.reads, 64);
}

TEST(Census, GuessesNoCallersWhereSamplesDiffer) {
  const std::vector<Group> groups = Crowd(8448, 4).groups(CallerDetail::kSampledIfMany);
  ASSERT_EQ(groups.size(), 3);
  EXPECT_FALSE(groups[0].callers_known);
  EXPECT_EQ(groups[0].warps, 8448 - 64);
  EXPECT_NE(groups[0].frames.back().function, "three_callers");
}

TEST(Census, ReadsEveryLaneWhenAskedOrWhenThereAreFew) {
  for (const auto& [warps, detail] :
       {std::pair(1000U, CallerDetail::kExact), std::pair(16U, CallerDetail::kSampledIfMany)}) {
    Crowd crowd(warps, 1000);
    const std::vector<Group> groups = crowd.groups(detail);
    ASSERT_EQ(groups.size(), 2);
    EXPECT_EQ(groups[1].threads, 32);
    EXPECT_FALSE(groups[0].callers_sampled);
    EXPECT_EQ(crowd.reads, warps * 32);
  }
}

}  // namespace
}  // namespace warpsight
