#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>

#include "base/descriptor.h"
#include "remote/monitor/notice.h"

namespace warpsight::monitor {

// What the monitor knows: the processes, and the notices. Any thread may use it.
class Board {
 public:
  // A later notice of the same event replaces the earlier.
  void post(Notice notice);

  // `listing` is what 'ps --json' gave. Holds gain a notice if they have none, and lose it when a debugger comes.
  void set_processes(Json listing);

  // Those that wait for somebody, by pid.
  std::map<std::int32_t, Notice> held() const;
  std::optional<Notice> notice(std::uint64_t id) const;
  void dismiss(std::uint64_t id);

  // All of it as JSON, once its version is another than `known`, or else at the deadline.
  std::string await_change(std::uint64_t known, Deadline deadline) const;

 private:
  struct Posted {
    std::uint64_t id = 0;
    std::int64_t time = 0;
    Notice notice;
    bool is_held = false;
  };

  Posted& add(Notice notice);
  void publish();

  mutable std::mutex mutex_;
  mutable std::condition_variable changed_;
  Json listing_{{"processes", Json::array()}, {"notes", Json::array()}};
  std::deque<Posted> notices_;
  std::uint64_t last_id_ = 0;
  std::uint64_t version_ = 0;
  std::string published_;
};

}  // namespace warpsight::monitor
