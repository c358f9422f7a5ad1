#pragma once

#include "client/job/job_report.h"

namespace warpsight::job {

// What the ranks' ledgers show.
struct CollectiveVerdicts {
  std::vector<Odd> causes;  // Of a hang or a wrong result, the likeliest first.
  // Said if nothing else stands out. With this, no rank is short of a call.
  std::optional<Odd> all_entered;
  std::optional<Odd> straggler;
  std::vector<CallTable> tables;
};

CollectiveVerdicts judge_collectives(const JobReport& report);

}  // namespace warpsight::job
