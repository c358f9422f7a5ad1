#include "base/failure.h"
#include "cli/commands.h"

namespace warpsight::cli {

int attach(const TargetOptions&, const ConsoleOptions&) { fail("the debugger is not built yet"); }
int debug(const AgentOptions&, const ConsoleOptions&, const std::vector<std::string>&) {
  fail("the debugger is not built yet");
}

}  // namespace warpsight::cli
