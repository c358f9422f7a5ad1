#include "core/analysis/host_facts.h"

#include <algorithm>
#include <set>

#include "base/failure.h"
#include "base/text.h"
#include "core/analysis/check_findings.h"
#include "core/analysis/inductor.h"
#include "core/analysis/memory_notes.h"
#include "core/analysis/source_text.h"
#include "core/analysis/tensor_values.h"

namespace warpsight {
namespace {

// NVRTC puts the working folder before a relative name. Programs often give all their sources one name, or none.
std::optional<std::string_view> compiled_source_of(const Frame& frame, const HostState& host) {
  const std::string file = frame.file.value_or("");
  const std::string function = frame.function.value_or("");
  std::set<std::string_view> texts;
  for (const HostState::CompiledSource& source : host.compiled_sources) {
    const bool fits = (file == source.name || file.ends_with("/" + source.name)) &&
                      source.text.find(function.substr(function.rfind(':') + 1)) != std::string::npos;
    if (fits) texts.insert(source.text);
  }
  return texts.size() == 1 ? std::optional(*texts.begin()) : std::nullopt;
}

}  // namespace

void add_compiled_sources(std::vector<Frame>& frames, const HostState& host) {
  for (Frame& frame : frames) {
    const std::optional<std::string_view> text = frame.line ? compiled_source_of(frame, host) : std::nullopt;
    const std::vector<std::string_view> lines = lines_in(text.value_or(""));
    if (const std::size_t index = frame.line.value_or(0) - std::size_t{1}; index < lines.size())
      frame.source = trimmed(lines[index]);
  }
}

void add_host_facts(Fault& fault, const HostState& host, const LaunchMarks* marks) {
  if (marks != nullptr) {
    fault.launch = find_origin(host, *marks);
  } else if (!fault.grid_id) {
    fault.launch = find_origin(host, {fault.mangled, {}, {}, {}, true});
  }
  if (fault.launch) add_compiled_from(fault.launch->sites.front());
  add_memory_notes(host, fault);
  note_protection(fault);
  note_painted_values(fault);
  add_compiled_sources(fault.frames, host);
}

void add_host_facts(std::vector<Fault>& faults, Inspect& target, CodeMap& code) try {
  const std::shared_ptr<const HostState> recorded = target.host();
  if (!recorded || recorded->launches.empty()) return;
  HostState host = *recorded;
  read_tensor_values(target, code, host);
  for (Fault& fault : faults) {
    const auto device = std::ranges::find(target.devices(), DeviceId{fault.device}, &Device::id);
    const Grid* grid = fault.grid_id ? device->grid(GridId{*fault.grid_id}) : nullptr;
    const LaunchMarks marks = grid != nullptr ? marks_of(target, code, *device, *grid) : LaunchMarks();
    add_host_facts(fault, host, grid != nullptr ? &marks : nullptr);
  }
} catch (const Failure& failure) {
  faults.front().notes.push_back(std::format("There is no launch site: {}.", failure.what()));
}

}  // namespace warpsight
