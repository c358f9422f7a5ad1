#include "remote/monitor/monitor.h"

#include <sys/signalfd.h>

#include <csignal>
#include <thread>

#include "base/log.h"
#include "base/places.h"
#include "remote/link/pairings.h"
#include "remote/link/tls_link.h"
#include "remote/monitor/web_page.h"

namespace warpsight::monitor {
namespace {

// Before any thread starts, so that all block them.
Descriptor take_signals() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    if (struct sigaction now{}; sigaction(number, nullptr, &now) == 0 && now.sa_handler != SIG_IGN)
      sigaddset(&signals, number);
  }
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  return Descriptor(signalfd(-1, &signals, SFD_CLOEXEC));
}

}  // namespace

void run_monitor(const MonitorOptions& options, const std::function<void(const Whereabouts&)>& on_ready,
                 Connections::Log log) {
  own_executable();
  const ControlSocket control_socket;
  remote::own_identity();
  remote::Listener listener = remote::listen_on(options.listen);
  Whereabouts whereabouts{getpid(), listener.endpoint.text()};
  Connections connections(std::move(listener.socket), log);
  const Descriptor signals = take_signals();
  // The page's threads use these until the process is gone.
  static Board& board = *new Board;
  static Watcher& watcher = *new Watcher(board);
  if (options.web) whereabouts.page = WebPage(*options.web, board, watcher, options.source_maps).address_with_token();
  on_ready(whereabouts);
  std::thread watching([] { watcher.run(); });

  for (signalfd_siginfo received{.ssi_signo = SIGCHLD}; received.ssi_signo == SIGCHLD;) {
    std::vector<pollfd> events = connections.events();
    events.insert(events.begin(), {{signals.get(), POLLIN, 0}, {control_socket.descriptor(), POLLIN, 0}});
    poll_until(events, Deadline::max());
    connections.handle(std::span(events).subspan(2));
    if (events[1].revents != 0) {
      if (const std::optional<Notice> notice = control_socket.answer(whereabouts)) {
        write_log(LogLevel::kInfo, "process {} has a notice: {}", notice->pid, notice->kind);
        board.post(*notice);
      }
      watcher.look_soon();
    }
    if (events[0].revents != 0 && read(signals.get(), &received, sizeof received) > 0) connections.reap();
  }
  watcher.stop();
  watching.join();
  write_log(LogLevel::kInfo, "stopped");
  std::quick_exit(0);
}

}  // namespace warpsight::monitor
