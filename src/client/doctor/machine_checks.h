#pragma once

#include "client/doctor/check.h"

// The checks that do not start CUDA.
namespace warpsight {

Check check_process(pid_t pid);
Check check_settings();

// The driver, its Debugger API, its debugger library and its device files.
Checks check_driver();

Check check_yama();
Check check_nvdisasm();
Checks check_folders();

}  // namespace warpsight
