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
  static constexpr std::size_t kMostPastNotices = 50;

  // A later notice of the same event replaces the earlier. `time` is for an event that is not new.
  void post(Notice notice, std::optional<std::int64_t> time = std::nullopt);
  // Adds nothing, and leaves alone a notice that has got its snapshot meanwhile.
  void describe_hold(const Notice& notice);

  // `listing` is what 'ps --json' gave. Holds gain a notice if they have none.
  void set_processes(Json listing);
  // The processes are unknown, and so is what has become of the holds.
  void set_trouble(std::string why);
  void note_release(std::int32_t pid);

  // Those that wait for somebody, by pid.
  std::map<std::int32_t, Notice> held() const;
  std::optional<Notice> notice(std::uint64_t id) const;
  // With no id, all. Those of held programs stay. Returns what it has removed.
  std::vector<Notice> dismiss(std::optional<std::uint64_t> id);

  // All of it as JSON, once its version is another than `known`, or else at the deadline.
  std::string await_change(std::uint64_t known, Deadline deadline) const;

 private:
  struct Posted {
    std::uint64_t id = 0;
    std::int64_t time = 0;
    Notice notice;
    bool is_held = false;
    std::optional<std::int64_t> hold_end;
    std::optional<std::string> ending;  // Of its hold.
  };

  Posted& add(Notice notice, std::int64_t time);
  void publish();

  mutable std::mutex mutex_;
  mutable std::condition_variable changed_;
  Json listing_{{"processes", Json::array()}, {"notes", Json::array()}};
  std::optional<std::string> trouble_;
  std::deque<Posted> notices_;  // By time.
  std::uint64_t last_id_ = 0;
  std::uint64_t version_ = 0;
  std::string published_;
};

}  // namespace warpsight::monitor
