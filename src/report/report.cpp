#include "report/report.h"

#include "engine/faults.h"
#include "engine/groups.h"

namespace warpsight {

ReportMaker::ReportMaker(Inspect& target, CallerDetail detail)
    : target_(target), code_(target), census_(target, code_, detail) {
  if (const ProcessFacts facts = target.process(); facts.pid != 0)
    report_.process = {facts.pid, facts.host, facts.command};
  for (const Device& device : target.devices()) report_.devices.push_back({raw(device.id), device.name, device.arch});
}

void ReportMaker::explain_faults(Disassembler& disassembler) {
  report_.faults = warpsight::explain_faults(target_, code_, disassembler);
}

Report ReportMaker::finish() {
  Report report = report_;
  report.kernels = group_threads(census_, code_);
  report.notes = code_.problems();
  return report;
}

}  // namespace warpsight
