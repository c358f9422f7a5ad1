#include "client/target/release.h"

#include <format>

#include "base/json_text.h"
#include "ui/cli/support.h"

namespace warpsight::cli {

void release(pid_t pid, bool is_json) {
  constexpr std::array kWays{"carries on", "starts CUDA without a debugger", "goes on from its brkpt",
                             "goes on with its CUDA error"};
  const pid_t process = require_process(pid).pid;
  const Released how = release_process(process);
  print(is_json
            ? json_text(
                  {{"schema", 1}, {"pid", process}, {"outcome", how == Released::kToItsError ? "error" : "resumed"}})
            : std::format("Process {} {}.\n", process, kWays.at(raw(how))));
}

}  // namespace warpsight::cli
