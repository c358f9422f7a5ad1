#include "ui/dap/editor_breakpoints.h"

#include <algorithm>

#include "ui/dap/fields.h"

namespace warpsight::dap {
namespace {

Json unverified(std::string_view why, const char* reason = "failed") {
  return {{"verified", false}, {"message", why}, {"reason", reason}};
}

}  // namespace

Json EditorBreakpoints::describe(int number, const Entry& entry) {
  const auto found = debugger_.breakpoints().all().find(number);
  Json description{{"id", number}, {"verified", true}};
  if (found == debugger_.breakpoints().all().end() || !found->second.is_enabled) {
    description.update(unverified(entry.list == kDataList
                                      ? "It is over, or was switched off in the debug console."
                                      : "It has had its one stop, or was switched off in the debug console."));
    return description;
  }
  const Location& location = found->second.location;
  if (!location.is_place()) return description;
  const std::vector<Site> sites = found->second.sites();
  if (sites.empty()) {
    description.update(unverified("No GPU code for it is loaded yet. Lines need nvcc -G or -lineinfo.", "pending"));
    return description;
  }
  const Frame& frame = sites.front().source;
  if (entry.shows_source) set_if_known(description, "source", sources_.of(frame));
  if (frame.line && (entry.shows_source || location.kind == Location::Kind::kLine))
    description["line"] = *frame.line - 1 + first_line_;
  description["instructionReference"] = std::format("{:#x}", raw(sites.front().code.address));
  return description;
}

Json EditorBreakpoints::replace(const std::string& list, const std::vector<Wanted>& wanted) {
  std::set<int> kept;
  Json answers = Json::array();
  for (const Wanted& one : wanted) {
    try {
      const auto same = std::ranges::find_if(entries_, [&](const auto& old) {
        return old.second.list == list && old.second.key == one.key && !kept.contains(old.first);
      });
      const int number = same != entries_.end() ? same->first : debugger_.add_breakpoint(one.make());
      Entry& entry = entries_[number] = {list, one.key, one.shows_source, {}};
      kept.insert(number);
      answers.push_back(entry.announced = describe(number, entry));
    } catch (const Failure& failure) {
      answers.push_back(unverified(failure.what()));
    }
  }
  std::erase_if(entries_, [&](const auto& old) {
    if (old.second.list != list || kept.contains(old.first)) return false;
    if (debugger_.breakpoints().all().contains(old.first)) debugger_.breakpoints().remove(old.first);
    return true;
  });
  return {{"breakpoints", answers}};
}

void EditorBreakpoints::announce_changes(Connection& editor) {
  for (auto& [number, entry] : entries_) {
    const Json now = describe(number, entry);
    if (std::exchange(entry.announced, now) != now)
      editor.event("breakpoint", {{"reason", "changed"}, {"breakpoint", now}});
  }
}

std::optional<Breakpoint> EditorBreakpoints::watchpoint(const std::string& id) const {
  for (const auto& [number, breakpoint] : debugger_.breakpoints().all()) {
    if (list_of(number) == kDataList && entries_.at(number).key.front() == id) return breakpoint;
  }
  return std::nullopt;
}

std::optional<std::string> EditorBreakpoints::list_of(int number) const {
  return entries_.contains(number) ? std::optional(entries_.at(number).list) : std::nullopt;
}

}  // namespace warpsight::dap
