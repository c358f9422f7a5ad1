#pragma once

#include <functional>

#include "core/debugger/frame_scope.h"
#include "core/debugger/location.h"
#include "core/debugger/log_message.h"
#include "core/debugger/watch.h"

namespace warpsight {

struct Breakpoint {
  Location location;
  std::optional<expr::Expression> condition;
  std::optional<LogMessage> log;  // With one, it never stops.
  bool is_temporary = false;
  bool is_enabled = true;
  std::uint64_t hits_to_ignore = 0;
  std::uint64_t stops_every = 1;
  std::uint64_t hits = 0;  // A hit is a warp in which at least one thread meets the condition.

  // None while it is pending.
  std::vector<Site> sites() const;

  struct InModule {
    std::uint32_t revision = 0;
    bool may_hold = true;
    std::vector<Site> sites;
  };
  std::map<std::pair<DeviceId, ModuleId>, InModule> modules;
  std::set<std::pair<DeviceId, GridId>> launches_seen;
  std::uint64_t warps_tested = 0;
  std::chrono::nanoseconds time_unreported{};  // Spent on its condition since the user last heard of it.
  std::shared_ptr<Watch> watch;                // For a location of that kind.
};

struct Hit {
  Thread thread;
  std::size_t inlined = 0;
  std::set<int> breakpoints;
  std::uint64_t warps = 0;
  std::string problem;  // Why a condition could not be tested.
};

struct WatchNews {
  std::vector<Change> changes;
  std::vector<std::string> notes;
};

class Breakpoints {
 public:
  int add(Breakpoint breakpoint);
  // These fail if there is no such breakpoint.
  Breakpoint& at(int number);
  void remove(int number);
  const std::map<int, Breakpoint>& all() const { return all_; }

  // Finds the sites in code that has been loaded since. Returns the breakpoints whose sites have changed.
  std::vector<int> resolve(CodeMap& code);
  // Watchpoints go with it.
  void forget_program();

  std::set<CodeSite> enabled_sites() const;
  bool has_any_on_gpu() const;
  bool has_watch() const;
  HostCatches host_catches() const;

  struct Watcher {
    std::function<void(const std::string&)> log;
    std::function<bool()> is_interrupted;
  };

  // Tests the warps that have just arrived, prints for log points, and says where to stop, if at all. `focus` is
  // preferred. Temporary breakpoints that stop are removed.
  std::optional<Hit> examine(Debuggee& debuggee, KeptValues& kept, const std::vector<Thread>& arrivals,
                             const std::optional<ThreadId>& focus, const Watcher& watcher);
  // The same for a failing call. Returns the breakpoints that stop.
  std::set<int> examine_api_error(const std::string& error, const Watcher& watcher);

  // Null unless the warp rests on a store that may reach something that is watched.
  std::optional<Store> store_ahead(const Thread& leader);
  // The changes that stop the program. Watchpoints that have nothing left to watch are removed, with a note.
  WatchNews examine_watches(Debuggee& debuggee, KeptValues& kept, const Store* store);
  void accept_assignments();

 private:
  void remove_temporary(const std::set<int>& numbers);

  std::map<int, Breakpoint> all_;
  int last_number_ = 0;
};

}  // namespace warpsight
