#pragma once

#include <sys/types.h>

#include "base/bytes.h"
#include "core/model/host_state.h"

namespace warpsight {

// What an agent has sent, before its addresses have names.
struct HostCapture {
  pid_t pid = 0;
  SharedBytes records;
  std::string maps;
  std::vector<SharedBytes> samples{};  // NOLINT(readability-redundant-member-init): records of earlier threads.
};

enum class HostPart : std::uint8_t { kAll, kThreads };

// Fails, saying why, if the agent does not answer.
HostCapture capture_host(pid_t pid, HostPart part = HostPart::kAll);

// It reads the program's files, but no longer needs it to keep still. Of the recorder, kThreads keeps the ledger, and
// launches without their stacks.
HostState decode_host(const HostCapture& capture, HostPart part = HostPart::kAll);

}  // namespace warpsight
