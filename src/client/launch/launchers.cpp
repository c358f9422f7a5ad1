#include "client/launch/launchers.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <ranges>

#include "base/descriptor.h"
#include "base/failure.h"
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

// DeepSpeed exports the lines of the file that DS_ENV_FILE names, from the home folder and then from the current one.
// The new file has those lines and ours. It is in memory, and lasts as long as DeepSpeed, which takes our place.
void tell_deepspeed(const Variables& variables) {
  constexpr const char* kFileVariable = "DS_ENV_FILE";
  const std::string chosen = environment_variable(kFileVariable);
  std::string text;
  for (const std::filesystem::path folder : {environment_variable("HOME"), std::string(".")}) {
    text += read_text(folder / (chosen.empty() ? ".deepspeed_env" : chosen)).value_or("");
    if (!text.empty() && !text.ends_with('\n')) text += '\n';
  }
  for (const std::string& name : std::views::keys(variables)) {
    const std::string value = environment_variable(name.c_str());
    // DeepSpeed puts a value between double quotes, in a command for a shell and pdsh.
    if (value.find_first_of("\"$`\\%\n") != std::string::npos)
      fail("DeepSpeed cannot pass {} on to other nodes unchanged, as it has a quote, $, \\ or %; put it in a script",
           name);
    text += std::format("{}={}\n", name, value);
  }
  const int kept = dup(memory_file(bytes_in(text)).get());
  setenv(kFileVariable, std::format("/proc/{}/fd/{}", getpid(), kept).c_str(), 1);
}

}  // namespace

std::vector<std::string> with_variables_passed_on(const std::vector<std::string>& command, const Variables& variables) {
  if (std::filesystem::path(command.front()).filename() == "deepspeed") tell_deepspeed(variables);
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
