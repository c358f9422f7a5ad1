#pragma once

#include <string>
#include <vector>

// What a command checks before it writes a file that the user has named.
namespace warpsight::cli {

// Fails if `output` is one of the files that the command reads, under any name.
void refuse_to_replace_input(const std::string& output, const std::vector<std::string>& inputs);

// For a page or a bundle: it also fails if `output` holds a dump or a report. A shell that expands "--html DIR/*" makes
// the first of those the option's value.
void refuse_to_replace_data(const std::string& output, const std::vector<std::string>& inputs);

}  // namespace warpsight::cli
