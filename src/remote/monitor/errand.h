#pragma once

#include <chrono>
#include <string>
#include <vector>

namespace warpsight::monitor {

struct ErrandResult {
  bool has_worked = false;
  std::string output;
  std::string errors;
};

// Runs a program to its end, or kills it after `timeout`.
ErrandResult run_errand(const std::string& program, const std::vector<std::string>& words,
                        std::chrono::seconds timeout);

// One of warpsight's commands. The monitor itself never loads the driver, or reads a program's code.
ErrandResult run_own_command(const std::vector<std::string>& words);

}  // namespace warpsight::monitor
