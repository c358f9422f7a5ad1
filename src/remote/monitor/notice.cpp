#include "remote/monitor/notice.h"

#include "core/render/fault_text.h"
#include "core/render/stack_text.h"
#include "core/render/text.h"

namespace warpsight::monitor {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Notice, pid, command, kind, summary, reason, device, context, kernel,
                                                snapshot)

Notice Notice::of(const Report& report) {
  Notice notice{report.process.pid.value_or(0), shortened(report.process.command.value_or(""), false), "hang",
                "a hang"};
  notice.snapshot = report.snapshot;
  if (!report.faults.empty()) {
    const Fault& fault = report.faults.front();
    notice.kind = name_of(fault.kind);
    notice.summary = fault_summary(fault);
    notice.reason = fault.reason;
    notice.device = fault.device;
    if (fault.context) notice.context = std::format("{}", *fault.context);
    notice.kernel = fault.kernel;
  } else if (report.verdict) {
    notice.reason = report.verdict->summary;
    notice.device = report.verdict->device;
    notice.kernel = report.verdict->kernel;
  }
  if (notice.kernel) notice.kernel = shortened(*notice.kernel, false);
  return notice;
}

Notice Notice::from_json(const Json& json) { return json; }
Json Notice::json() const { return *this; }

}  // namespace warpsight::monitor
