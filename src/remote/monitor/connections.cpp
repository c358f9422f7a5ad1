#include "remote/monitor/connections.h"

#include <csignal>
#include <thread>

#include "base/places.h"
#include "base/subprocess.h"
#include "remote/link/tls_link.h"

namespace warpsight::monitor {

Connections::Connections(Descriptor listener, Log log) : listener_(std::move(listener)), log_(log) {
  stop_blocking(listener_.get());
}

std::vector<pollfd> Connections::events() const {
  std::vector<pollfd> events{{listener_.get(), POLLIN, 0}};
  for (const Served& one : served_) events.push_back({one.progress.get(), POLLIN, 0});
  return events;
}

void Connections::handle(std::span<const pollfd> events) {
  for (std::size_t index = 1; Served& one : served_) {
    if (events[index++].revents == 0) continue;
    char sign = 0;
    one.is_known = true;
    if (read(one.progress.get(), &sign, 1) != 1) one.progress = Descriptor();
  }
  if (events.front().revents != 0) accept_one();
}

void Connections::reap() {
  served_.remove_if([](Served& one) { return one.process.wait_until(Clock::now()).has_value(); });
}

// The stranger that has waited longest gives way, so that silent ones cannot keep the others out.
bool Connections::make_room(const std::string& address) {
  const auto is_stranger = [](const Served& one) { return one.progress && !one.is_known; };
  const auto is_client = [](const Served& one) { return one.progress && one.is_known; };
  if (std::cmp_greater_equal(std::ranges::count_if(served_, is_client), kMostClients)) {
    log_(std::format("{} dropped: {} clients are connected, the limit", address, kMostClients));
    return false;
  }
  if (std::cmp_less(std::ranges::count_if(served_, is_stranger), kMostStrangers)) return true;
  Served& oldest = *std::ranges::find_if(served_, is_stranger);
  log_(std::format("{} dropped: it is the slowest of {} handshakes", oldest.address, kMostStrangers));
  oldest.process.signal(SIGKILL);
  oldest.progress = Descriptor();
  return true;
}

void Connections::accept_one() {
  const Descriptor connection(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
  if (!connection) {
    if (errno == EMFILE || errno == ENFILE) std::this_thread::sleep_for(std::chrono::milliseconds(100));
    return;
  }
  const std::string address = remote::peer_address(connection.get());
  if (!make_room(address)) return;
  try {
    Pipe progress;
    const Subprocess process({.program = own_executable(),
                              .arguments = {"warpsight", "serve", "--tls"},
                              .descriptors = {connection.get(), -1, STDERR_FILENO, progress.writing.get()},
                              .has_own_session = true});
    served_.push_back({process, address, std::move(progress.reading)});
  } catch (const Failure& failure) {
    log_(std::format("{} dropped: {}", address, failure.what()));
  }
}

}  // namespace warpsight::monitor
