#include <format>

#include "base/json_text.h"
#include "base/text.h"
#include "client/launch/agent_environment.h"
#include "ui/cli/support.h"

namespace warpsight::cli {

void env(const AgentOptions& options, bool is_json) {
  Json object;
  std::string lines;
  for (const auto& [name, value] : agent_environment(options)) {
    object[name] = value;
    lines += std::format("export {}={}\n", name, shell_quoted(value));
  }
  print(is_json ? json_text(object) : lines);
}

}  // namespace warpsight::cli
