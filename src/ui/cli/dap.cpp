#include "ui/cli/source_maps.h"
#include "ui/cli/support.h"
#include "ui/dap/server.h"

namespace warpsight::cli {

void dap(const TargetOptions& target, const std::vector<std::string>& source_maps) {
  dap::serve({source_mappings(source_maps), timeout_of(target)});
}

}  // namespace warpsight::cli
