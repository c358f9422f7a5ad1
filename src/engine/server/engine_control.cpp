#include "engine/server/engine_control.h"

#include "base/failure.h"
#include "engine/protocol/wire.h"

namespace warpsight {
namespace {

constexpr std::chrono::seconds kFirstLook{1};
constexpr std::chrono::seconds kRarestLook{16};

}  // namespace

using protocol::Operation;

EngineControl::EngineControl(Attachment& attachment, LiveGpu& gpu) : attachment_(attachment), live_(attachment, gpu) {
  if (const std::string reason = reason_to_leave(); !reason.empty()) throw Failure(reason);
  attachment_.tell_agent(Operation::kSetDebugged, 1);
}

std::string EngineControl::reason_to_leave() const {
  const protocol::Status& status = attachment_.status();
  if (is_program_exiting(status)) return target_ended_text(attachment_.pid());
  for (const protocol::Gpu& gpu : std::span(status.gpus).first(status.gpu_count)) {
    if (gpu.is_safe_to_hold()) continue;
    const std::string advice =
        status.safe_gpus != 0
            ? std::format("run it on GPU {} of those that it sees, with CUDA_VISIBLE_DEVICES",
                          first_lane(status.safe_gpus))
            : "it sees no other GPU that can be held; use one that drives no display, or debug a snapshot";
    return std::format("GPU {} of process {} {}, so holding it could freeze a display; {}", gpu.ordinal,
                       attachment_.pid(), gpu.has_watchdog != 0 ? "has a watchdog" : "cannot be preempted", advice);
  }
  return {};
}

bool EngineControl::answer(EngineRequest request, ByteReader& arguments) {
  using enum EngineRequest;
  using wire::get;
  has_moved_warps_ |= request == kSetBreakpoints || request == kStep || request == kRunUntil;
  switch (request) {
    case kSetBreakpoints: {
      const auto sites = get<std::vector<CodeSite>>(arguments);
      live_.set_breakpoints({sites.begin(), sites.end()});
      return false;
    }
    case kCatchApiErrors: {
      const auto refusal = attachment_.tell_agent(Operation::kCatchApiErrors, get<std::uint32_t>(arguments)).refusal;
      if (refusal == protocol::Refusal::kBusy)
        fail("NaNs cannot be caught: that needs the recorder, which --record off and --inject leave out");
      if (refusal != protocol::Refusal::kNone)
        fail("failing calls cannot be caught: the system does not let the agent change the driver's code in memory");
      return false;
    }
    case kResume: wire::apply(arguments, *this, &EngineControl::resume); return false;
    case kPause: return is_running_;
    case kStep: wire::apply(arguments, live_, &LiveControl::step); return true;
    case kRunUntil: wire::apply(arguments, live_, &LiveControl::run_until); return true;
    case kWrite: {
      const std::tuple place{get<LaneRef>(arguments), get<Space>(arguments), get<std::uint64_t>(arguments)};
      live_.write(std::get<0>(place), std::get<1>(place), std::get<2>(place), get<Bytes>(arguments));
      return false;
    }
    case kWriteRegister: wire::apply(arguments, live_, &LiveControl::write_register); return false;
    default: fail("the engine does not know this request");
  }
}

void EngineControl::resume(bool stops_at_loads, std::uint32_t known_revision) {
  // The host runs on while the GPUs are stopped, and may have loaded code since the debugger last looked.
  has_missed_load_ = stops_at_loads && known_revision != attachment_.code_revision();
  if (has_missed_load_) return;
  attachment_.hold_loads(stops_at_loads);
  attachment_.acknowledge_loads();
  const bool was_idle_look = std::exchange(is_looking_, false) && live_.sites_with_warps().empty();
  look_interval_ = was_idle_look ? std::min(2 * look_interval_, kRarestLook) : kFirstLook;
  live_.resume();
  is_running_ = true;
  next_look_ = Clock::now() + look_interval_;
  if (attachment_.status().is_waiting_for_debugger != 0 || std::exchange(has_told_api_error_, false))
    attachment_.tell_agent(Operation::kLetHostGo);
}

void EngineControl::note_stop() {
  // A look must not let new code start, on a GPU that was not stopped, before it has its breakpoints.
  if (!std::exchange(is_running_, false) || !is_looking_) let_loads_go();
}

void EngineControl::let_loads_go() {
  attachment_.hold_loads(false);
  attachment_.acknowledge_loads();
}

std::optional<TargetEvent> EngineControl::take_event() {
  using enum TargetEvent::Kind;
  if (std::exchange(has_missed_load_, false)) return TargetEvent{kCodeLoaded, {}};
  if (std::string error = text_in(attachment_.status().api_error);
      !error.empty() && !std::exchange(has_told_api_error_, true))
    return TargetEvent{kApiError, std::move(error)};
  if (attachment_.take_driver_stop() || !is_running_) return TargetEvent{kStopped, {}};
  if (attachment_.has_held_load()) return TargetEvent{kCodeLoaded, {}};
  // On a shared GPU the driver can fail to tell of a breakpoint, and its warps would wait there for ever.
  is_looking_ = live_.has_breakpoints() && Clock::now() >= next_look_;
  return is_looking_ ? std::optional(TargetEvent{kStopped, {}}) : std::nullopt;
}

void EngineControl::let_go() {
  let_loads_go();
  live_.set_breakpoints({});
  attachment_.tell_agent(Operation::kSetDebugged, 0);
}

}  // namespace warpsight
