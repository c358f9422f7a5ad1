#pragma once

#include "ui/dap/connection.h"
#include "ui/dap/server.h"

namespace warpsight::dap {

// True for a launch or an attach that names a host.
bool is_for_another_host(const Request& request);

// Has `warpsight dap` on that host serve the rest of the session, with the editor's own copies of the sources.
// False if it ended before the editor disconnected; the editor has then been told why.
bool relay(Connection& editor, const Options& options, const Request& greeting, const Request& start);

}  // namespace warpsight::dap
