#pragma once

#include "base/environment.h"
#include "client/doctor/check.h"

namespace warpsight {

// Starts the test program with `agent_variables`, checks the GPUs that it finds, and attaches to it if `may_attach`.
Checks check_gpus_and_attach(Variables agent_variables, bool may_attach);

}  // namespace warpsight
