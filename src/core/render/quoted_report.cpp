#include "core/render/quoted_report.h"

#include "base/failure.h"
#include "base/json_text.h"
#include "core/model/host_frames.h"
#include "core/report/json.h"

namespace warpsight {

namespace {

// The lines at which the report's stacks stand.
class Quoter {
 public:
  Quoter(const Report& report, SourceFiles& sources) : sources_(sources) {
    for (const Fault& fault : report.faults) add(fault.frames, fault.launch);
    for (const Kernel& kernel : report.kernels) {
      for (const Group& group : kernel.groups) add(group.frames, kernel.launch);
    }
    for (const HostThreads& threads : report.host_threads) add(threads.frames);
    for (const HostPlace& place : report.host_profile) add(place.frames);
    if (!report.verdict) return;
    for (const Party& party : report.verdict->waits) add(party.frames, {});
    for (const Party& party : report.verdict->awaited) add(party.frames, {});
  }

  SourceFiles::Quotes quotes;

 private:
  void add(const std::vector<Frame>& frames, const std::optional<Origin>& launch) {
    for (const Frame& frame : frames) add(frame, kLinesAround);
    if (!launch || launch->sites.empty()) return;
    const LaunchSite& site = launch->sites.front();
    add(site.frames);
    add(site.forward_frames);
    if (site.compiled_from) add(HostStack{*site.compiled_from});
  }

  void add(const HostStack& stack) {
    for (const HostFrame* frame : {own_host_frame(stack), model_frame(stack)}) {
      if (frame != nullptr) add(source_place_of(*frame), 0);
    }
  }

  void add(const Frame& frame, std::uint32_t around) {
    if (!frame.file || !frame.line || frame.source || !done_.emplace(*frame.file, *frame.line, around).second) return;
    sources_.quote(frame, std::max(*frame.line, around + 1) - around, *frame.line + around, quotes);
  }

  SourceFiles& sources_;
  std::set<std::tuple<std::string, std::uint32_t, std::uint32_t>> done_;
};

}  // namespace

// The quotes take the first line, and the report's JSON the rest.
std::string quoted_report(const Report& report, SourceFiles& sources) {
  return Json(Quoter(report, sources).quotes).dump(-1, ' ', true, Json::error_handler_t::replace) + "\n" +
         report_json(report);
}

Report read_quoted_report(std::string_view text, SourceFiles& sources) {
  const std::size_t end = std::min(text.find('\n'), text.size());
  try {
    sources.offer(Json::parse(text.substr(0, end)).get<SourceFiles::Quotes>());
  } catch (const Json::exception& error) {
    fail("the report from the other side is malformed: {}", error.what());
  }
  return report_from_json(text.substr(end));
}

}  // namespace warpsight
