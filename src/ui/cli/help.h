#pragma once

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace warpsight::cli {

// Adds `completion`, and an example to each command's --help. It comes after all other commands.
void define_help(CLI::App& app);

}  // namespace warpsight::cli
