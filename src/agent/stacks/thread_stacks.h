#pragma once

#include "agent/recorder/record_file.h"

namespace warpsight::agent {

// Adds every thread of the program, with its native and Python frames.
void write_thread_stacks(RecordFile& file);

}  // namespace warpsight::agent
