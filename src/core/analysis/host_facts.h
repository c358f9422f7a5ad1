#pragma once

#include "core/analysis/findings.h"
#include "core/analysis/origins.h"

namespace warpsight {

// Adds all that the recorder knows of a fault: its launch, its memory and tensors, and a source that is in no file.
// `marks` is null if the GPU does not describe its grid.
void add_host_facts(Fault& fault, const HostState& host, const LaunchMarks* marks);

// The same for a debugger, which has not read the host. Faults stay as they are if it cannot be read.
void add_host_facts(std::vector<Fault>& faults, Inspect& target, CodeMap& code);

// Quotes the frames whose file is a source that the program gave NVRTC.
void add_compiled_sources(std::vector<Frame>& frames, const HostState& host);

}  // namespace warpsight
