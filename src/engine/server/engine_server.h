#pragma once

#include <list>

#include "engine/server/engine_control.h"

namespace warpsight {

// Serves one target to any number of clients. The GPUs are stopped while a client is joined, and the engine detaches
// when the last one leaves, dies or passes its deadline. One client at a time may take control, and run them. It only
// relays: whatever parses the program's code runs in the clients, where a crash harms nothing.
class EngineServer {
 public:
  EngineServer(pid_t target, Descriptor listener, Descriptor signals)
      : target_(target), listener_(std::move(listener)), signals_(std::move(signals)) {}

  void run();

 private:
  struct Client {
    enum class State : std::uint8_t { kNew, kWaiting, kJoined, kLeaving, kGone };
    Channel channel;
    uid_t user;
    Deadline deadline;
    State state = State::kNew;
    bool has_control = false;
  };

  void attach_and_serve();
  void wait_for_work();
  void accept_clients();
  void serve(Client& client);
  Bytes answer(Client& client, EngineRequest request, ByteReader& arguments);
  Bytes answer_debugger(EngineRequest request, ByteReader& arguments);
  TargetEvent wait_for_event();
  std::optional<double> run_briefly(std::chrono::milliseconds duration);
  void end_control();

  bool must_wait(const Client& client) const;
  void advance();
  void stop_gpus();
  void drain_calls();
  void note_fault();
  void leave_failed_context();
  void let_leavers_go();
  void refuse_all(const std::string& why, Outcome outcome = Outcome::kFailed);
  bool has_client(Client::State state) const;
  static void reply(Client& client, Outcome outcome, ByteView body);

  pid_t target_;
  Descriptor listener_;
  Descriptor signals_;
  std::list<Client> clients_;
  std::unique_ptr<Attachment> attachment_;
  std::unique_ptr<LiveGpu> gpu_;
  std::unique_ptr<EngineControl> control_;
  std::optional<Clock::time_point> stopped_at_;
  std::chrono::duration<double> earlier_pause_{};
  bool is_ending_ = false;
  bool needs_plain_run_ = false;

  // Any detach from a faulted GPU swallows the fault, so the engine then stays until the agent has ended its context.
  bool is_held_ = false;
  bool is_watched_ = false;
};

}  // namespace warpsight
