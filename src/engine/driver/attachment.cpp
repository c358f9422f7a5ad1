#include "engine/driver/attachment.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>

#include <ranges>
#include <thread>

#include "base/failure.h"
#include "base/log.h"

namespace warpsight {
namespace {

using protocol::Operation;
using protocol::Refusal;

// Just under the 5 s after which suspendDevice gives up, and says that it has succeeded.
constexpr std::chrono::milliseconds kDriversTimeout{4900};
constexpr std::chrono::milliseconds kPauseBetweenStops{100};
// A context that has failed may never confirm the detach.
constexpr std::chrono::milliseconds kFailedDetachTimeout{500};

AgentLink connect_to_agent(pid_t pid) {
  std::optional<AgentLink> link = AgentLink::connect(pid);
  if (!link) fail("process {} has ended", pid);
  return std::move(*link);
}

void check_granted(const protocol::AgentReply& reply, pid_t pid) {
  switch (reply.refusal) {
    case Refusal::kNone: return;
    case Refusal::kBusy:
      fail("process {} already has an engine, process {}; try again when it has detached", pid,
           reply.status.engine_pid);
    case Refusal::kExiting: fail("process {} is ending", pid);
    case Refusal::kNoDebuggerApi: fail("the driver of process {} has no Debugger API", pid);
    case Refusal::kContextFailed: fail("process {} cannot be attached to: {}", pid, why_cuda_is_dead(reply.status));
    case Refusal::kProfiled:
      fail(
          "a profiler, such as torch.profiler, began in process {} before the agent did, and the driver takes one "
          "tool; use 'warpsight run', and start CUDA before the profiler. '--gpu never' gives the host's threads",
          pid);
    default: fail("process {} cannot take a debugger now; try again", pid);
  }
}

}  // namespace

Attachment::Attachment(pid_t pid) : pid_(pid), agent_(connect_to_agent(pid)), preemption_(pid) {
  const protocol::AgentReply claim = tell_agent(Operation::kClaim);
  check_granted(claim, pid);
  if (claim.value != api_.driver_revision() && claim.status.is_waiting_for_debugger == 0) {
    fail(
        "process {} uses another libcuda (Debugger API revision {}, not {}); give warpsight the program's "
        "LD_LIBRARY_PATH",
        pid, claim.value, api_.driver_revision());
  }
  // The strictest test that the kernel has of rights over a process. It makes no ptrace call.
  const auto open_memory = [pid] {
    return Descriptor(open(std::format("/proc/{}/mem", pid).c_str(), O_RDWR | O_CLOEXEC));
  };
  host_memory_ = open_memory();
  if (!host_memory_) {
    tell_agent(Operation::kGiveRights);
    host_memory_ = open_memory();
  }
  if (!host_memory_) {
    fail(
        "this user has no rights over process {} ({}), and an attach would crash it; Yama's ptrace_scope or a security "
        "policy is the likely cause, so run warpsight as root",
        pid, error_text(errno));
  }
}

std::optional<protocol::AgentReply> Attachment::receive_from_agent() {
  const std::optional<protocol::AgentReply> reply = agent_.receive();
  if (!reply) throw TargetGone();
  status_ = reply->status;
  return reply->is_notice == 0 ? reply : std::nullopt;
}

protocol::AgentReply Attachment::tell_agent(Operation operation, std::uint32_t value, ContextId context) {
  agent_.send({.operation = operation, .value = value, .context = raw(context)});
  const Deadline late = Clock::now() + std::chrono::seconds(1);
  while (true) {
    if (wait_until_ready(agent_.descriptor(), POLLIN, Clock::now() + std::chrono::milliseconds(5))) {
      if (const std::optional<protocol::AgentReply> reply = receive_from_agent()) return *reply;
    }
    if (is_api_running_) drain_events();
    // A program that is stopped, or blocked in the driver, must not keep its GPU stopped too.
    if (operation == Operation::kBeginDetach && Clock::now() > late && !suspended_.empty()) resume();
  }
}

void Attachment::begin_attach() {
  const protocol::AgentReply reply = tell_agent(Operation::kBeginAttach, api_.revision());
  check_granted(reply, pid_);
  const bool is_late = reply.value == 0;
  try {
    api_.initialize(is_late);
  } catch (const Failure&) {
    tell_agent(Operation::kFinishDetach);
    throw;
  }
  is_api_running_ = true;
  is_step_complete_ = !is_late;
  phase_ = Phase::kAttaching;
}

void Attachment::handle_events() {
  while (wait_until_ready(agent_.descriptor(), POLLIN, Clock::now())) receive_from_agent();
  if (is_api_running_) drain_events();
  is_step_complete_ |=
      phase_ == Phase::kDetaching && status_.lasting_error != 0 && Clock::now() > detach_start_ + kFailedDetachTimeout;
  if (!std::exchange(is_step_complete_, false)) return;
  if (phase_ == Phase::kDetaching) return finish_detach();
  write_log(LogLevel::kInfo, "attached; contexts: {}, modules: {}", contexts_.size(), images_.size());
  // An event for every launch would halve the program's speed again.
  api_->setKernelLaunchNotificationMode(CUDBG_KNL_LAUNCH_NOTIFY_DEFER);
  tell_agent(Operation::kFinishAttach);
  phase_ = Phase::kAttached;
}

void Attachment::note_load() {
  code_revision_++;
  has_held_load_ |= holds_loads_;
}

void Attachment::acknowledge_loads() {
  if (std::exchange(has_held_load_, false)) api_->acknowledgeSyncEvents();
}

void Attachment::drain_events() {
  eventfd_t ignored = 0;
  eventfd_read(DebuggerApi::wakeup_descriptor(), &ignored);
  bool needs_acknowledgement = false;
  for (const auto queue : {CUDBG_EVENT_QUEUE_TYPE_ASYNC, CUDBG_EVENT_QUEUE_TYPE_SYNC}) {
    for (CUDBGEvent event; api_->getNextEvent(queue, &event) == CUDBG_SUCCESS && event.kind != CUDBG_EVENT_INVALID;) {
      needs_acknowledgement |= queue == CUDBG_EVENT_QUEUE_TYPE_SYNC;
      write_log(LogLevel::kDebug, "event of kind {}", static_cast<int>(event.kind));
      handle(event);
    }
  }
  if (needs_acknowledgement && !has_held_load_) api_->acknowledgeSyncEvents();
}

void Attachment::handle(const CUDBGEvent& event) {
  const auto& cases = event.cases;
  switch (event.kind) {
    case CUDBG_EVENT_ELF_IMAGE_LOADED: {
      const auto& image = cases.elfImageLoaded;
      note_load();
      const Module module{
          ModuleId{image.module}, ContextId{image.context}, image.size,
          DeviceId{image.dev},    code_revision_,           image.properties & CUDBG_ELF_IMAGE_PROPERTIES_SYSTEM};
      images_[{module.device, module.id}] = {module, image.handle};
      // The first event of an attach, which announces a context, is sometimes lost. Each context has modules.
      if (contexts_.try_emplace(module.context, module.device).second)
        write_log(LogLevel::kInfo, "context {:#x} is known only from its modules", image.context);
      break;
    }
    case CUDBG_EVENT_FUNCTIONS_LOADED: {
      const auto image = images_.find({DeviceId{cases.functionsLoaded.dev}, ModuleId{cases.functionsLoaded.module}});
      note_load();
      if (image != images_.end()) image->second.module.revision = code_revision_;
      break;
    }
    case CUDBG_EVENT_ELF_IMAGE_UNLOADED:
      note_load();
      images_.erase({DeviceId{cases.elfImageUnloaded.dev}, ModuleId{cases.elfImageUnloaded.module}});
      break;
    case CUDBG_EVENT_CTX_CREATE:
      contexts_[ContextId{cases.contextCreate.context}] = DeviceId{cases.contextCreate.dev};
      break;
    case CUDBG_EVENT_CTX_DESTROY: contexts_.erase(ContextId{cases.contextDestroy.context}); break;
    case CUDBG_EVENT_ALL_DEVICES_SUSPENDED: has_driver_stopped_ = true; break;
    case CUDBG_EVENT_INTERNAL_ERROR: driver_error_ = cudbgGetErrorString(cases.internalError.errorType); break;
    case CUDBG_EVENT_ATTACH_COMPLETE: is_step_complete_ |= phase_ == Phase::kAttaching; break;
    case CUDBG_EVENT_DETACH_COMPLETE: is_step_complete_ |= phase_ == Phase::kDetaching; break;
    default: break;
  }
}

bool Attachment::suspend_in_time(DeviceId device) {
  const Descriptor turn = turns_.take(api_, device);
  const Deadline late = Clock::now() + kDriversTimeout;
  const CUDBGResult result = api_->suspendDevice(raw(device));
  if (result != CUDBG_ERROR_SUSPENDED_DEVICE) api_.check(result, std::format("stop GPU {}", raw(device)));
  if (Clock::now() < late) {
    given_up_.erase(device);
    return true;
  }
  given_up_.insert(device);
  has_slow_stops_ = true;
  return false;
}

// Such a stop may have taken effect unnoticed. A resume then does nothing, until another suspend has found it.
void Attachment::settle_given_up_stops() {
  for (const DeviceId device : std::exchange(given_up_, {})) {
    const Descriptor turn = turns_.take(api_, device);
    api_->suspendDevice(raw(device));
  }
}

std::set<DeviceId> Attachment::suspend() {
  resumed_at_.reset();
  std::set<DeviceId> doubtful;
  for (const DeviceId device : std::views::values(contexts_)) {
    // Noted first: resuming a device that did not stop does no harm, and the reverse would.
    if (suspended_.insert(device).second && !suspend_in_time(device)) doubtful.insert(device);
  }
  return doubtful;
}

bool Attachment::suspend_again(DeviceId device) {
  write_log(LogLevel::kWarning, "GPU {} did not stop in time, and is stopped again", raw(device));
  api_->resumeDevice(raw(device));
  std::this_thread::sleep_for(kPauseBetweenStops);
  return suspend_in_time(device);
}

void Attachment::suspend_without_running(DeviceId device) {
  write_log(LogLevel::kWarning, "GPU {} shows no fault, and is stopped again", raw(device));
  std::this_thread::sleep_for(kPauseBetweenStops);
  suspend_in_time(device);
}

void Attachment::resume() {
  if (suspended_.empty()) return;
  settle_given_up_stops();
  for (const DeviceId device : std::exchange(suspended_, {})) api_->resumeDevice(raw(device));
  resumed_at_ = Clock::now();
}

void Attachment::begin_detach() {
  settle_given_up_stops();
  // The GPU stays stopped until the driver has been told to clean up, so that a fault from then on is the program's.
  const std::uint32_t needs_cleanup = tell_agent(Operation::kBeginDetach).value;
  phase_ = Phase::kDetaching;
  detach_start_ = Clock::now();
  const bool is_cleaning = needs_cleanup != 0 && api_->requestCleanupOnDetach(needs_cleanup) == CUDBG_SUCCESS;
  resume();
  if (!is_cleaning) finish_detach();
}

void Attachment::finish_detach() {
  api_->clearAttachState();
  is_api_running_ = false;
  tell_agent(Operation::kFinishDetach);
  api_->finalize();
  phase_ = Phase::kDetached;
}

}  // namespace warpsight
