#pragma once

#include "base/freestanding/log_format.h"

namespace warpsight::agent {

using protocol::LogLevel;

// `setting` is the text of WARPSIGHT_LOG, or null. One that cannot be followed is reported on standard error.
void start_log(const char* setting);

// It keeps no descriptor between lines, and leaves errno as it was.
[[gnu::format(printf, 2, 3)]] void write_log(LogLevel level, const char* format, ...);

}  // namespace warpsight::agent
