#pragma once

#include "client/target/live_session.h"
#include "core/model/control.h"

namespace warpsight {

// A live process whose engine has given us control.
class ControlSession final : public LiveSession, public Control {
 public:
  // `timeout` covers only the attach.
  ControlSession(pid_t pid, std::chrono::milliseconds timeout);

  // Notes the revision of the code, so that a later load cannot be missed.
  std::vector<Module> modules() override;

  // Why the engine no longer serves us; null if it does.
  std::optional<std::string> probe();
  bool has_program_ended() { return link().has_target_ended(); }

  void set_breakpoints(const std::set<CodeSite>& sites) override;
  void catch_on_host(HostCatches wanted) override;
  void resume(bool stops_at_loads) override;
  TargetEvent wait() override;
  void pause() override;
  void step(LaneRef lane, bool is_trap) override;
  void run_until(const std::vector<WarpRef>& warps_of_one_sm, CodeAddress address) override;
  void write(LaneRef lane, Space space, std::uint64_t address, ByteView bytes) override;
  void write_register(LaneRef lane, Register target, std::uint32_t value) override;
  void describe_fault(const std::string& summary, bool may_resume) override;
  void forgive_fault() override;
  void detach() override;
  void kill() override;

 private:
  std::uint32_t code_revision_ = 0;
  std::set<CodeSite> breakpoints_;
};

}  // namespace warpsight
