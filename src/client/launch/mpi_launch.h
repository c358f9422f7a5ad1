#pragma once

#include "base/environment.h"

namespace warpsight {

// Open MPI's mpirun gives ranks on other nodes only the variables that it is told to. If `command` starts that, it gets
// the options for `variables`. Other launchers pass their whole environment on.
std::vector<std::string> with_variables_passed_on(const std::vector<std::string>& command, const Variables& variables);

}  // namespace warpsight
