#include "cli/agent_environment.h"
#include "cli/source_maps.h"
#include "cli/support.h"
#include "dap/server.h"

namespace warpsight::cli {

void dap(const TargetOptions& target, const std::vector<std::string>& source_maps) {
  dap::serve({source_mappings(source_maps),
              target.timeout ? duration_option("timeout", *target.timeout) : kDefaultTimeout,
              [] { return agent_environment({}); },
              [&target](const std::string& pid) { inject({.target = pid, .timeout = target.timeout}); }});
}

}  // namespace warpsight::cli
