#include "ui/cli/help.h"

#include <CLI/CLI.hpp>

#include "base/text.h"
#include "ui/cli/support.h"

namespace warpsight::cli {
namespace {

constexpr std::array<std::pair<const char*, const char*>, 15> kExamples{{
    {"run", "warpsight run --on-fault hold -- python train.py"},
    {"env", "eval \"$(warpsight env)\""},
    {"ps", "warpsight ps --watch"},
    {"doctor", "warpsight doctor 4242"},
    {"report", "warpsight report 4242 --html report.html"},
    {"snapshot", "warpsight snapshot 4242 -o hang.core.zst"},
    {"release", "warpsight release 4242"},
    {"attach", "warpsight attach 4242 --batch -ex bt -ex 'info locals'"},
    {"debug", "warpsight debug -ex 'break rows.cu:9' -ex run -- ./program"},
    {"dap", "warpsight dap --log debug:dap.log"},
    {"job", "warpsight job report --slurm 81"},
    {"monitor", "warpsight monitor --listen 0.0.0.0"},
    {"pair", "warpsight pair --reports-only"},
    {"sync", "warpsight sync --host ssh://gpu7"},
    {"completion", "source <(warpsight completion bash)"},
}};

bool is_listed(const CLI::App* command) { return !command->get_group().empty(); }

// Its subcommands, and its options and theirs.
std::string words_after(const CLI::App& command, bool is_top) {
  std::string words;
  for (const CLI::App* inner : command.get_subcommands(is_listed))
    words += std::format("{} {}", inner->get_name(), is_top ? "" : words_after(*inner, false));
  for (const CLI::Option* option : command.get_options()) {
    for (const std::string& name : option->get_lnames()) words += option->get_group().empty() ? "" : "--" + name + " ";
  }
  return words;
}

// zsh runs the same function through its emulation of bash's completion. Where it offers nothing, files are offered.
std::string completion_script(const CLI::App& app, bool is_zsh) {
  std::string cases;
  for (const CLI::App* command : app.get_subcommands(is_listed))
    cases += std::format("    {}) words='{}' ;;\n", command->get_name(), words_after(*command, false));
  return std::format(R"sh({}_warpsight() {{
  local typed=${{COMP_WORDS[COMP_CWORD]}} words=
  COMPREPLY=()
  case " ${{COMP_WORDS[*]:0:$COMP_CWORD}} " in *' -- '*) return ;; esac
  case ${{COMP_WORDS[1]}} in
{}  esac
  if [ "$COMP_CWORD" = 1 ]; then
    words='{}'
  elif [ "${{COMP_WORDS[1]}}$COMP_CWORD" != job2 ]; then
    case $typed in -*) ;; *) return ;; esac
  fi
  COMPREPLY=($(compgen -W "$words" -- "$typed"))
}}
complete -o default -F _warpsight warpsight
)sh",
                     is_zsh ? "autoload -U +X bashcompinit && bashcompinit\n" : "", cases, words_after(app, true));
}

}  // namespace

void define_help(CLI::App& app) {
  CLI::App* command =
      app.add_subcommand("completion", "Print a script that completes warpsight's commands and options");
  const CLI::Option* shell =
      command->add_option("SHELL")->required()->type_name("")->check(CLI::IsMember({"bash", "zsh"}));
  command->callback([&app, shell] { print(completion_script(app, shell->as<std::string>() == "zsh")); });
  for (const auto& [name, example] : kExamples) {
    CLI::App* owner = app.get_subcommand(name)->footer(std::format("Example: {}", example));
    for (CLI::App* inner : owner->get_subcommands({})) inner->footer(owner->get_footer());
  }
}

}  // namespace warpsight::cli
