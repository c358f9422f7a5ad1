#include "remote/monitor/board.h"

#include <algorithm>
#include <ctime>
#include <ranges>
#include <utility>

#include "base/places.h"

namespace warpsight::monitor {
namespace {

constexpr std::size_t kMostPastNotices = 50;

}  // namespace

Board::Posted& Board::add(Notice notice) {
  const auto is_past = [](const Posted& one) { return !one.is_held; };
  if (std::cmp_greater_equal(std::ranges::count_if(notices_, is_past), kMostPastNotices))
    notices_.erase(std::ranges::find_if(notices_, is_past));
  return notices_.emplace_back(Posted{++last_id_, std::time(nullptr), std::move(notice)});
}

void Board::post(Notice notice) {
  const std::scoped_lock lock(mutex_);
  // The snapshot's name is the last thing to be known of an event.
  const auto earlier = std::ranges::find_if(
      notices_, [&notice](const Posted& one) { return one.notice.pid == notice.pid && !one.notice.snapshot; });
  (earlier != notices_.end() ? *earlier : add(notice)).notice = std::move(notice);
  publish();
}

void Board::set_processes(Json listing) {
  const std::scoped_lock lock(mutex_);
  listing_ = std::move(listing);
  std::map<std::int32_t, const Json*> held;
  for (const Json& row : listing_.at("processes")) {
    if (row.at("debugged") == true) {
      std::erase_if(notices_, [&row](const Posted& one) { return one.notice.pid == row.at("pid"); });
    } else if (!row.at("hold").is_null()) {
      held.emplace(row.at("pid"), &row);
    }
  }
  // If a held process has several notices, the latest is the one for its hold.
  for (Posted& one : std::views::reverse(notices_)) one.is_held = held.erase(one.notice.pid) > 0;
  for (const auto& [pid, row] : held) {
    const std::string why = row->at("hold").at("reason");
    add({pid, row->at("command"), "held", why, why}).is_held = true;
  }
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

void Board::dismiss(std::uint64_t id) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(notices_, [id](const Posted& one) { return one.id == id && !one.is_held; });
  publish();
}

void Board::publish() {
  Json state{{"schema", 1},
             {"version", version_},
             {"host", host_name()},
             {"processes", listing_.at("processes")},
             {"notes", listing_.at("notes")},
             {"notices", Json::array()}};
  for (const Posted& one : std::views::reverse(notices_)) {
    Json& entry = state["notices"].emplace_back(Json{{"id", one.id}, {"time", one.time}, {"held", one.is_held}});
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
