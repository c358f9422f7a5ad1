#include "client/launch/mpi_launch.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <ranges>

#include "base/text.h"

namespace warpsight {
namespace {

std::filesystem::path real_program(const std::string& name) {
  std::error_code missing;
  if (name.find('/') != std::string::npos) return std::filesystem::canonical(name, missing);
  const std::string folders = environment_variable("PATH");
  for (const std::filesystem::path folder : split(folders, ":")) {
    if (access((folder / name).c_str(), X_OK) == 0) return std::filesystem::canonical(folder / name, missing);
  }
  return {};
}

// Up to version 4 its names are links to orterun. From 5 on, mpirun is a program of its own.
bool is_open_mpi(const std::string& name) {
  const std::filesystem::path program = real_program(name);
  return program.filename() == "orterun" ||
         (program.stem() == "mpirun" && access((program.parent_path() / "ompi_info").c_str(), X_OK) == 0);
}

}  // namespace

std::vector<std::string> with_variables_passed_on(const std::vector<std::string>& command, const Variables& variables) {
  if (!is_open_mpi(command.front())) return command;
  // mpirun refuses -x beside this list.
  constexpr const char* kListVariable = "OMPI_MCA_mca_base_env_list";
  std::string names;
  for (const std::string& name : std::views::keys(variables)) names += ";" + name;
  std::vector<std::string> words = command;
  if (const auto list = std::ranges::find(words, "mca_base_env_list"); words.end() - list > 1) {
    list[1] += names;
    return words;
  }
  if (const std::string list = environment_variable(kListVariable); !list.empty()) {
    setenv(kListVariable, (list + names).c_str(), 1);
    return words;
  }
  words.clear();
  for (const std::string& word : command) {
    words.push_back(word);
    // Each of the programs between colons has options of its own.
    if (words.size() > 1 && word != ":") continue;
    for (const std::string& name : std::views::keys(variables)) words.insert(words.end(), {"-x", name});
  }
  return words;
}

}  // namespace warpsight
