#include "engine/server/engine_server.h"

#include <poll.h>
#include <sys/signalfd.h>

#include <cstring>

#include "agent/protocol/socket_address.h"
#include "base/failure.h"
#include "base/log.h"
#include "core/model/fault_kind.h"
#include "engine/protocol/wire.h"
#include "os/process/process.h"

namespace warpsight {
namespace {

using Phase = Attachment::Phase;
using protocol::Operation;

constexpr std::chrono::seconds kGreetingTimeout{2};
constexpr std::chrono::milliseconds kPlainRun{30};
constexpr std::chrono::seconds kDrainTimeout{2};
constexpr std::uint64_t kLargestRequest = 1 << 20;
constexpr std::size_t kMostClients = 64;

// A jump out of all code stops as an illegal instruction, but alone it ends in the fault of the page.
int cuda_error_at(const LiveGpu& gpu, const Warp& warp, const Grid* grid) {
  constexpr int kIllegalAddressError = 700;
  const bool is_astray = kind_of(warp.exception) == FaultKind::kIllegalInstruction && grid != nullptr &&
                         gpu.is_code(grid->entry) && !gpu.is_code(warp.active_pc());
  return is_astray ? kIllegalAddressError : cuda_error_of(warp.exception);
}

// The error that the first fault would give the program, and its context. Either is 0 if it is not known.
std::pair<int, ContextId> fault_on(LiveGpu& gpu, const std::map<ContextId, DeviceId>& contexts) {
  const std::vector<Device>& devices = gpu.devices();
  const auto device = std::ranges::find_if(devices, &Device::has_fault);
  if (device == devices.end()) return {};
  if (const auto warp = std::ranges::find_if(device->warps, &Warp::has_fault); warp != device->warps.end()) {
    const Grid* grid = device->grid(warp->grid);
    return {cuda_error_at(gpu, *warp, grid), grid != nullptr ? grid->context : ContextId{}};
  }
  // The warp has exited.
  const auto is_there = [&device](const auto& entry) { return entry.second == device->id; };
  const bool is_alone = std::ranges::count_if(contexts, is_there) == 1;
  return {cuda_error_of(device->sm_exceptions.front().exception),
          is_alone ? std::ranges::find_if(contexts, is_there)->first : ContextId{}};
}

}  // namespace

void EngineServer::run() {
  try {
    attach_and_serve();
  } catch (const Attachment::TargetGone&) {
    refuse_all(target_ended_text(target_), Outcome::kTargetEnded);
    _exit(0);  // The driver's own threads wait for a target that is gone.
  } catch (const Failure& failure) {
    refuse_all(failure.what());
  }
}

void EngineServer::attach_and_serve() {
  attachment_ = std::make_unique<Attachment>(target_);
  gpu_ = std::make_unique<LiveGpu>(*attachment_);
  attachment_->begin_attach();
  while (attachment_->phase() != Phase::kDetached) {
    wait_for_work();
    attachment_->handle_events();
    if (attachment_->phase() == Phase::kAttaching || attachment_->phase() == Phase::kAttached) accept_clients();
    for (Client& client : clients_) serve(client);
    advance();
    std::erase_if(clients_, [](const Client& client) { return client.state == Client::State::kGone; });
  }
  listener_ = Descriptor();
  let_leavers_go();
}

void EngineServer::wait_for_work() {
  std::vector<pollfd> sources{{signals_.get(), POLLIN, 0}};
  for (const int descriptor : attachment_->descriptors()) sources.push_back({descriptor, POLLIN, 0});
  // Whoever comes during a detach waits in the backlog, and starts the next engine.
  if (attachment_->phase() != Phase::kDetaching) sources.push_back({listener_.get(), POLLIN, 0});
  for (const Client& client : clients_) {
    if (!must_wait(client)) sources.push_back({client.channel.descriptor(), POLLIN, 0});
  }
  poll(sources.data(), sources.size(), 20);
  if (signalfd_siginfo signal{}; read(signals_.get(), &signal, sizeof signal) > 0) {
    is_ending_ = true;
    refuse_all(std::format("the engine was told to end by signal {} ({}) from process {}, and has let the program go",
                           signal.ssi_signo, strsignal(static_cast<int>(signal.ssi_signo)), signal.ssi_pid));
  }
}

void EngineServer::accept_clients() {
  while (true) {
    Descriptor socket(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!socket) return;
    const uid_t user = protocol::peer_of(socket.get()).uid;
    const std::optional<Process> target = find_process(target_);
    const bool is_allowed = user == 0 || user == geteuid() || (target && user == target->user);
    if (is_allowed && clients_.size() < kMostClients)
      clients_.push_back({Channel(std::move(socket)), user, Clock::now() + kGreetingTimeout});
  }
}

void EngineServer::reply(Client& client, Outcome outcome, ByteView body) {
  Bytes message = wire::pack(outcome);
  append(message, body);
  if (!client.channel.send(message, client.deadline)) client.state = Client::State::kGone;
}

void EngineServer::serve(Client& client) {
  const bool has_spoken = wait_until_ready(client.channel.descriptor(), POLLIN, Clock::now());
  // A greeting may have lain unread for seconds, while the driver stopped the GPU.
  if (has_spoken && client.state == Client::State::kNew) client.deadline = Clock::now() + kGreetingTimeout;
  if (Clock::now() >= client.deadline) client.state = Client::State::kGone;
  if (client.state == Client::State::kGone || must_wait(client) || !has_spoken) return;
  const std::optional<Bytes> message = client.channel.receive(client.deadline, kLargestRequest);
  if (!message) {
    client.state = Client::State::kGone;
    return;
  }
  try {
    ByteReader arguments(*message, "a request");
    const Bytes body = answer(client, arguments.read<EngineRequest>(), arguments);
    if (client.state == Client::State::kJoined) reply(client, Outcome::kDone, body);
  } catch (const std::exception& error) {
    reply(client, Outcome::kFailed, wire::pack(std::string(error.what())));
  }
}

Bytes EngineServer::answer(Client& client, EngineRequest request, ByteReader& arguments) {
  using enum EngineRequest;
  using wire::get;
  using wire::pack;
  if (client.state != (request == kJoin ? Client::State::kNew : Client::State::kJoined))
    fail("a request came out of turn");
  switch (request) {
    case kJoin:
      if (get<std::uint32_t>(arguments) != kEngineProtocol)
        fail("another version of warpsight is attached; try again when it is done");
      if (is_ending_ && !is_held_) fail("the engine is ending; try again");
      client.deadline = Clock::now() + std::chrono::milliseconds(get<std::uint32_t>(arguments));
      client.state = Client::State::kWaiting;
      return {};
    case kLeave:
      client.deadline = Deadline::max();
      client.state = Client::State::kLeaving;
      return {};
    case kResumeFromHold:
      if (attachment_->tell_agent(Operation::kResumeFromHold).refusal != protocol::Refusal::kNone)
        fail("only a brkpt can be resumed");
      is_held_ = false;
      if (std::exchange(is_watched_, false)) attachment_->tell_agent(Operation::kSetWatched, 0);
      gpu_->forgive_traps();
      return {};
    case kTakeControl:
      if (control_)
        fail("another debugger has control of process {}; 'warpsight report {}' can still read it", target_, target_);
      control_ = std::make_unique<EngineControl>(*attachment_, *gpu_);
      client.has_control = true;
      client.deadline = Deadline::max();
      return {};
    case kRunBriefly:
      if (attachment_->has_slow_stops()) return pack(std::optional<double>());
      return pack(run_briefly(get<std::chrono::milliseconds>(arguments)));
    case kContexts: return pack(gpu_->contexts());
    case kRegisterColumn: return pack(wire::apply(arguments, *gpu_, &LiveGpu::register_column));
    case kRead: return pack(wire::apply(arguments, *gpu_, &LiveGpu::read));
    case kProcess: return pack(gpu_->process());
    case kDevices: return pack(gpu_->devices());
    case kModules: return pack(gpu_->modules());
    case kImage: return pack(gpu_->image(get<Module>(arguments)).view);
    case kCallers: return pack(gpu_->callers(get<std::vector<LaneRef>>(arguments)));
    case kRegisters: return pack(gpu_->registers(get<WarpRef>(arguments)));
    case kSharedMemory: return pack(gpu_->shared_memory(get<WarpRef>(arguments)));
    case kLocalMemory: return pack(gpu_->local_memory(get<LaneRef>(arguments)));
    case kParameters: return pack(wire::apply(arguments, *gpu_, &LiveGpu::parameters));
    case kWriteFullDump:
      if (client.user != geteuid())
        fail("another user's engine is attached, and will not write files for this one; try again");
      gpu_->write_full_dump(get<std::string>(arguments));
      return {};
    default:
      if (!client.has_control) fail("a request came out of turn");
      return answer_debugger(request, arguments);
  }
}

Bytes EngineServer::answer_debugger(EngineRequest request, ByteReader& arguments) {
  using enum EngineRequest;
  if (request == kCodeRevision) return wire::pack(attachment_->code_revision());
  if (request == kWait) return wire::pack(wait_for_event());
  if (is_held_ && (request == kResume || request == kStep || request == kRunUntil))
    fail("the kernel cannot go on after its GPU fault; detach gives the program its CUDA error");
  if (control_->answer(request, arguments)) stop_gpus();
  return {};
}

TargetEvent EngineServer::wait_for_event() {
  std::optional<TargetEvent> event = control_->take_event();
  if (!event) {
    wait_for_work();
    attachment_->handle_events();
    event = control_->take_event();
  }
  if (event && event->kind != TargetEvent::Kind::kCodeLoaded && control_->is_running()) stop_gpus();
  return event.value_or(TargetEvent{});
}

// Not under a debugger or another reader, and never after a fault, which a resume would swallow.
std::optional<double> EngineServer::run_briefly(std::chrono::milliseconds duration) {
  if (control_ || is_held_ || !stopped_at_ ||
      std::ranges::count(clients_, Client::State::kJoined, &Client::state) > 1 ||
      std::ranges::any_of(gpu_->devices(), &Device::has_fault))
    return std::nullopt;
  gpu_->forgiven().clear();
  attachment_->resume();
  const std::chrono::duration<double> paused = Clock::now() - *stopped_at_;
  for (const Deadline end = Clock::now() + std::min(duration, std::chrono::milliseconds(1000)); Clock::now() < end;) {
    poll(nullptr, 0, 1);
    attachment_->handle_events();
  }
  stop_gpus();
  return paused.count();
}

// A detach in the middle of a load of code can hang the program: see agent/attach/call_gate.h. A load needs the GPU to
// run, and its event to be acknowledged.
void EngineServer::drain_calls() {
  const auto have_drained = [this] { return attachment_->tell_agent(Operation::kHoldCalls, 1).value != 0; };
  if (have_drained() || attachment_->has_slow_stops()) return;
  const bool may_run =
      attachment_->status().lasting_error == 0 && std::ranges::none_of(gpu_->devices(), &Device::has_fault);
  if (may_run) {
    earlier_pause_ += Clock::now() - stopped_at_.value_or(Clock::now());
    gpu_->forgiven().clear();
    attachment_->resume();
  }
  const Deadline end = Clock::now() + kDrainTimeout;
  while (!have_drained() && Clock::now() < end) {
    poll(nullptr, 0, 1);
    attachment_->handle_events();
  }
  write_log(LogLevel::kInfo, "the program's calls {}", Clock::now() < end ? "have drained" : "did not drain");
  if (may_run) stop_gpus();
  if (is_held_) attachment_->tell_agent(Operation::kHoldCalls, 0);
}

// A debugger must not move the warps that another client is reading.
bool EngineServer::must_wait(const Client& client) const {
  return client.has_control && std::ranges::any_of(clients_, [](const Client& other) {
           return !other.has_control && other.state == Client::State::kJoined;
         });
}

void EngineServer::end_control() {
  if (control_->is_running()) stop_gpus();
  control_->let_go();
  needs_plain_run_ |= control_->has_moved_warps();
  control_.reset();
  // The agent has resumed from a brkpt, or is about to hand the program its error.
  const protocol::Status& status = attachment_->status();
  if (status.is_held == 0 && status.lasting_error == 0 && std::exchange(is_held_, false)) gpu_->forgive_traps();
}

bool EngineServer::has_client(Client::State state) const {
  return std::ranges::count(clients_, state, &Client::state) > 0;
}

void EngineServer::note_fault() {
  const auto [error, context] = fault_on(*gpu_, attachment_->contexts());
  is_held_ = attachment_->tell_agent(Operation::kFaultSeen, error, context).status.is_held != 0;
}

// Once the program has its error, its context can no longer be read or resumed.
void EngineServer::leave_failed_context() {
  is_held_ = needs_plain_run_ = false;
  is_ending_ = true;
  refuse_all(std::format("the hold of process {} has ended, and the program has its CUDA error", target_));
  if (std::exchange(is_watched_, false)) attachment_->tell_agent(Operation::kSetWatched, 0);
  if (std::exchange(control_, nullptr)) attachment_->tell_agent(Operation::kSetDebugged, 0);
}

// Also with no client left: only a look at the stopped GPU shows whether a detach would swallow a fault.
void EngineServer::stop_gpus() {
  stopped_at_ = Clock::now();
  bool has_fault = attachment_->status().is_held != 0;
  if (control_) control_->note_stop();
  try {
    gpu_->stop();
    has_fault |= std::ranges::any_of(gpu_->devices(), &Device::has_fault);
  } catch (const std::exception& error) {
    is_ending_ = true;
    refuse_all(error.what());
  }
  // The driver's own note of this stop must not pass for the next one.
  if (control_) attachment_->handle_events();
  if (attachment_->take_driver_stop() && is_ending_) has_fault = true;
  if (has_fault && !is_held_) note_fault();
}

void EngineServer::advance() {
  if (!attachment_->driver_error().empty()) refuse_all("the driver's debugger failed: " + attachment_->driver_error());
  if (attachment_->phase() == Phase::kDetaching && attachment_->take_driver_stop()) note_fault();
  if (attachment_->phase() != Phase::kAttached) return;
  if (is_held_ && attachment_->status().is_held == 0) leave_failed_context();
  if (control_) {
    if (const std::string reason = control_->reason_to_leave(); !reason.empty())
      refuse_all(reason, is_program_exiting(attachment_->status()) ? Outcome::kTargetEnded : Outcome::kFailed);
    const auto is_debugger = [](const Client& client) {
      return client.has_control && client.state == Client::State::kJoined;
    };
    if (std::ranges::none_of(clients_, is_debugger)) end_control();
  }
  if (!stopped_at_ || (control_ && control_->is_running() && has_client(Client::State::kWaiting))) stop_gpus();
  for (Client& client : clients_) {
    if (client.state != Client::State::kWaiting) continue;
    client.state = Client::State::kJoined;
    reply(client, Outcome::kDone, {});
  }
  if (!is_held_ && !control_ && attachment_->status().is_held != 0)
    note_fault();  // The fault came after we had looked for one.
  const bool is_needed = has_client(Client::State::kJoined) || has_client(Client::State::kNew);
  if (is_held_ && is_needed != std::exchange(is_watched_, is_needed))
    attachment_->tell_agent(Operation::kSetWatched, is_needed ? 1 : 0);
  // A detach straight after a step makes the kernel fail with cudaErrorLaunchFailure. An ordinary resume does not.
  if (!is_needed && !is_held_ && std::exchange(needs_plain_run_, false)) run_briefly(kPlainRun);
  if (!is_needed && !is_held_) drain_calls();
  if (is_needed || is_held_) return let_leavers_go();
  attachment_->take_driver_stop();
  attachment_->begin_detach();
}

void EngineServer::let_leavers_go() {
  const Clock::time_point end = attachment_->resumed_at().value_or(Clock::now());
  const std::chrono::duration<double> paused = earlier_pause_ + (end - stopped_at_.value_or(end));
  for (Client& client : clients_) {
    if (client.state != Client::State::kLeaving) continue;
    reply(client, Outcome::kDone, wire::pack(paused.count()));
    client.state = Client::State::kGone;
  }
}

void EngineServer::refuse_all(const std::string& why, Outcome outcome) {
  accept_clients();
  for (Client& client : clients_) {
    if (client.state == Client::State::kGone || client.state == Client::State::kLeaving) continue;
    // Closing a socket with unread data would reset it before the client has read the reason.
    if (client.state == Client::State::kNew) client.channel.receive(client.deadline, kLargestRequest);
    reply(client, outcome, wire::pack(why));
    client.state = Client::State::kGone;
  }
}

}  // namespace warpsight
