#include "remote/monitor/watcher.h"

#include <thread>

#include "base/log.h"
#include "remote/monitor/history.h"
#include "remote/monitor/own_command.h"

namespace warpsight::monitor {
namespace {

constexpr long kPidfdOpen = 434;                // Linux 5.3. Before it, an exit shows at the next look.
constexpr std::size_t kMostWatchedExits = 800;  // Within the usual limit of 1,024 descriptors.

}  // namespace

Watcher::Watcher(Board& board) : board_(board) {
  stop_blocking(wake_.reading.get());
  stop_blocking(wake_.writing.get());
}

void Watcher::look_soon() const { std::ignore = write(wake_.writing.get(), "", 1); }

void Watcher::stop() {
  is_stopping_ = true;
  look_soon();
}

void Watcher::watch_for_exits(const Json& processes) {
  for (const Json& row : processes) {
    if (processes_.size() == kMostWatchedExits) return;
    Descriptor process(static_cast<int>(syscall(kPidfdOpen, row.at("pid").get<pid_t>(), 0)));
    // It may have ended since the list was made.
    if (!process && errno == ESRCH) look_soon();
    if (process) processes_.push_back(std::move(process));
  }
}

void Watcher::look() {
  processes_.clear();
  const CommandResult result = run_own_command({"ps", "--json", "--log=off"});
  Json listing = Json::parse(result.output, nullptr, false);
  if (!listing.contains("processes")) {
    write_log(LogLevel::kError, "cannot list the processes: {}", result.complaint);
    return board_.set_trouble("The processes cannot be listed: " + result.complaint);
  }
  watch_for_exits(listing.at("processes"));
  board_.set_processes(std::move(listing));
}

void Watcher::await_news() {
  std::vector<pollfd> sources{{wake_.reading.get(), POLLIN, 0}};
  for (const Descriptor& process : processes_) sources.push_back({process.get(), POLLIN, 0});
  poll_until(sources, Deadline::max());
  for (std::array<char, 4096> calls; read(wake_.reading.get(), calls.data(), calls.size()) > 0;) continue;
}

void Watcher::run() {
  std::jthread history;
  while (!is_stopping_) {
    const auto start = Clock::now();
    look();
    const auto spent = Clock::now() - start;
    if (!history.joinable()) {
      history = std::jthread([this] {
        read_history(board_, is_stopping_);
        look_soon();
      });
    }
    desktop_.show_only(board_.held());
    // However busy the machine is, the monitor rests half of the time.
    std::this_thread::sleep_for(std::min<Clock::duration>(spent, std::chrono::seconds(1)));
    await_news();
  }
  desktop_.show_only({});
}

}  // namespace warpsight::monitor
