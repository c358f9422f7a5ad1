#pragma once

#include <chrono>

#include "core/render/source_files.h"

namespace warpsight::dap {

// What the command line and the settings file give.
struct Options {
  std::vector<SourceFiles::Mapping> source_maps;
  std::chrono::milliseconds timeout{};
};

// Serves one session on the standard streams, until the editor disconnects or goes.
void serve(const Options& options);

}  // namespace warpsight::dap
