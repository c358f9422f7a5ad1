#include "ui/cli/agent_environment.h"
#include "ui/cli/source_maps.h"
#include "ui/cli/support.h"
#include "ui/dap/server.h"

namespace warpsight::cli {

void dap(const TargetOptions& target, const std::vector<std::string>& source_maps) {
  dap::serve({source_mappings(source_maps),
              target.timeout ? duration_option("timeout", *target.timeout) : kDefaultTimeout,
              [] { return agent_environment({}); },
              [&target](const std::string& pid) { inject({.target = pid, .timeout = target.timeout}); }});
}

}  // namespace warpsight::cli
