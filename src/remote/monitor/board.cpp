#include "remote/monitor/board.h"

#include <algorithm>
#include <ctime>
#include <ranges>
#include <utility>

#include "base/places.h"
#include "core/render/stack_text.h"

namespace warpsight::monitor {

Board::Posted& Board::add(Notice notice, std::int64_t time) {
  const auto is_past = [](const Posted& one) { return !one.is_held; };
  if (std::cmp_greater_equal(std::ranges::count_if(notices_, is_past), kMostPastNotices))
    notices_.erase(std::ranges::find_if(notices_, is_past));
  return *notices_.insert(std::ranges::upper_bound(notices_, time, {}, &Posted::time),
                          Posted{++last_id_, time, std::move(notice)});
}

void Board::post(Notice notice, std::optional<std::int64_t> time) {
  const std::scoped_lock lock(mutex_);
  // The snapshot's name is the last thing to be known of an event. An old snapshot's pid may be another program's now.
  const auto is_same_event = [&](const Posted& one) {
    if (one.notice.snapshot) return one.notice.snapshot == notice.snapshot;
    return one.notice.pid == notice.pid &&
           (!time || ((one.is_held || one.time <= *time) && one.notice.command == notice.command));
  };
  // A fault during the monitor's start is both announced and found in the folder, in any order.
  auto earlier = std::ranges::find_if(notices_, [&](const Posted& one) { return one.is_held && is_same_event(one); });
  if (earlier == notices_.end()) earlier = std::ranges::find_if(notices_, is_same_event);
  const std::uint64_t id = earlier != notices_.end() ? earlier->id : add(notice, time.value_or(std::time(nullptr))).id;
  std::erase_if(notices_, [&](const Posted& one) { return one.id != id && is_same_event(one); });
  Posted& posted = *std::ranges::find(notices_, id, &Posted::id);
  posted.notice = std::move(notice);
  posted.time = time.value_or(posted.time);
  std::ranges::stable_sort(notices_, {}, &Posted::time);
  publish();
}

void Board::describe_hold(const Notice& notice) {
  const std::scoped_lock lock(mutex_);
  for (Posted& one : notices_) {
    if (one.is_held && one.notice.pid == notice.pid && !one.notice.snapshot) one.notice = notice;
  }
  publish();
}

void Board::set_processes(Json listing) {
  const std::scoped_lock lock(mutex_);
  const std::int64_t now = std::time(nullptr);
  listing_ = std::move(listing);
  trouble_.reset();
  std::map<std::int32_t, const Json*> rows;
  for (const Json& row : listing_.at("processes")) rows.emplace(row.at("pid"), &row);
  const auto is_held = [](const Json& row) { return row.at("debugged") != true && !row.at("hold").is_null(); };
  const auto hold = [now](Posted& one, const Json& row) {
    const auto left = row.at("hold").at("seconds_left").get<std::optional<std::int64_t>>();
    one.hold_end = left ? std::optional(now + *left) : std::nullopt;
    one.is_held = true;
  };
  // If a held process has several notices, the latest is the one for its hold.
  for (Posted& one : std::views::reverse(notices_)) {
    const auto row = rows.extract(one.notice.pid);
    if (row && is_held(*row.mapped())) {
      hold(one, *row.mapped());
      if (one.ending == "debugged") one.ending.reset();
    } else if (std::exchange(one.is_held, false) && !one.ending) {
      const bool is_due = one.hold_end && *one.hold_end <= now + 1;
      one.ending = row && row.mapped()->at("debugged") == true ? "debugged"
                   : is_due                                    ? "timed-out"
                   : row                                       ? "released"
                                                               : "ended";
    }
  }
  for (const auto& [pid, row] : rows) {
    if (!is_held(*row)) continue;
    const std::string why = row->at("hold").at("reason");
    hold(add({pid, shortened(row->at("command").get<std::string>(), false), "held", why, why}, now), *row);
  }
  publish();
}

void Board::set_trouble(std::string why) {
  const std::scoped_lock lock(mutex_);
  trouble_ = std::move(why);
  publish();
}

void Board::note_release(std::int32_t pid) {
  const std::scoped_lock lock(mutex_);
  const auto latest =
      std::ranges::find(std::views::reverse(notices_), pid, [](const Posted& one) { return one.notice.pid; });
  if (latest != notices_.rend() && (latest->is_held || latest->ending)) latest->ending = "released";
  publish();
}

std::map<std::int32_t, Notice> Board::held() const {
  const std::scoped_lock lock(mutex_);
  std::map<std::int32_t, Notice> notices;
  for (const Posted& one : notices_) {
    if (one.is_held) notices.emplace(one.notice.pid, one.notice);
  }
  return notices;
}

std::optional<Notice> Board::notice(std::uint64_t id) const {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find(notices_, id, &Posted::id);
  return found != notices_.end() ? std::optional(found->notice) : std::nullopt;
}

std::vector<Notice> Board::dismiss(std::optional<std::uint64_t> id) {
  const std::scoped_lock lock(mutex_);
  std::vector<Notice> removed;
  std::erase_if(notices_, [&](const Posted& one) {
    if (one.id != id.value_or(one.id) || one.is_held) return false;
    removed.push_back(one.notice);
    return true;
  });
  publish();
  return removed;
}

void Board::publish() {
  Json state{{"schema", 1},
             {"version", version_},
             {"host", host_name()},
             {"processes", listing_.at("processes")},
             {"notes", listing_.at("notes")},
             {"trouble", trouble_},
             {"notices", Json::array()}};
  for (const Posted& one : std::views::reverse(notices_)) {
    Json& entry = state["notices"].emplace_back(
        Json{{"id", one.id}, {"time", one.time}, {"held", one.is_held}, {"ending", one.ending}});
    entry.update(one.notice.json());
  }
  const auto text = [&state] { return state.dump(-1, ' ', true, Json::error_handler_t::replace); };
  if (text() == published_) return;
  state["version"] = ++version_;
  published_ = text();
  changed_.notify_all();
}

std::string Board::await_change(std::uint64_t known, Deadline deadline) const {
  std::unique_lock lock(mutex_);
  changed_.wait_until(lock, deadline, [&] { return version_ != known && version_ != 0; });
  return published_;
}

}  // namespace warpsight::monitor
