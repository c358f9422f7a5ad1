#include "base/json_text.h"
#include "client/job/job_report.h"
#include "client/job/ranges.h"
#include "core/report/json.h"

namespace warpsight::job {
namespace {

Json process_json(const Rank& member) {
  return {{"rank", member.rank},
          {"node", member.node},
          {"pid", member.pid},
          {"file", member.file},
          {"faulted_at", member.faulted_at}};
}

Json group_json(const RankGroup& group) {
  Json json{{"ranks", ranks_of(group.members)},
            {"ranges", rank_ranges(ranks_of(group.members))},
            {"nodes", nodes_of(group.members)},
            {"activity", name_of(group.activity.kind)},
            {"shown", process_json(group.shown)},
            {"processes", Json::array()},
            {"report", Json::parse(report_json(group.report))}};
  for (const Rank& member : group.members) json["processes"].push_back(process_json(member));
  return json;
}

}  // namespace

std::string job_report_json(const JobReport& report) {
  Json json{{"schema", 1},
            {"job", {{"id", report.id}, {"launcher", report.launcher}, {"size", report.size}}},
            {"summary", report.summary},
            {"odd", Json::array()},
            {"groups", Json::array()},
            {"unread", Json::array()},
            {"missing", report.missing},
            {"ranks_are_numbered_here", report.ranks_are_numbered_here},
            {"notes", report.notes}};
  for (const Odd& odd : report.odd) {
    json["odd"].push_back({{"kind", odd.kind},
                           {"ranks", odd.ranks},
                           {"ranges", rank_ranges(odd.ranks)},
                           {"nodes", odd.nodes},
                           {"summary", odd.summary},
                           {"inferred", odd.inferred},
                           {"groups", odd.groups}});
  }
  for (const RankGroup& group : report.groups) json["groups"].push_back(group_json(group));
  for (const Unread& unread : report.unread)
    json["unread"].emplace_back(process_json(unread.who))["reason"] = unread.reason;
  return json_text(json);
}

}  // namespace warpsight::job
