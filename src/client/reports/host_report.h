#pragma once

#include <sys/types.h>

#include "agent/protocol/messages.h"
#include "core/report/report.h"

// Reports from the agent alone, which stop no GPU.
namespace warpsight {

enum class GpuChoice : std::uint8_t { kAlways, kIfStuck, kNever };

// Samples the host while the agent watches the GPU's work. Null if the GPU is to be read.
std::optional<Report> look_before_attaching(pid_t pid, GpuChoice choice);

// For a process whose GPU could not be read; null if its agent does not answer either. A stalled attach is named in
// place of `why_unread`.
std::optional<Report> report_on_host(pid_t pid, const std::string& why_unread = "the engine did not finish its answer");

// `why_unread` says what kept the GPU from being read.
Report report_fault_from_agent(const ProcessFacts& process, const protocol::Status& status,
                               const std::string& why_unread);

}  // namespace warpsight
