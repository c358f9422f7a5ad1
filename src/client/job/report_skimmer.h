#pragma once

#include <unordered_map>

#include "core/report/report.h"

namespace warpsight::job {

// Reads many JSON reports of one job. Most of their text is stacks that the ranks share, and it parses each only once.
class ReportSkimmer {
 public:
  // Enough for a signature: of the stacks, only those of faults, groups and host threads are real.
  Report skim(std::string_view text);

 private:
  struct Stack {
    std::vector<Frame> on_gpu;
    HostStack on_host;
  };

  const Stack& stack_in(std::string_view list);

  std::unordered_map<std::string, Stack> stacks_;
};

}  // namespace warpsight::job
