#pragma once

#include "base/environment.h"

namespace warpsight {

// Open MPI's mpirun and DeepSpeed give ranks on other nodes only the variables that they are told to. If `command`
// starts one of those, it is told of `variables`. Other launchers pass their whole environment on.
std::vector<std::string> with_variables_passed_on(const std::vector<std::string>& command, const Variables& variables);

}  // namespace warpsight
