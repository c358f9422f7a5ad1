#include "ui/console/line_editor.h"

#include <dlfcn.h>
#include <histedit.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <clocale>
#include <cstdio>
#include <cwchar>
#include <filesystem>
#include <limits>

#include "base/failure.h"
#include "base/places.h"
#include "base/text.h"
#include "ui/console/console.h"

namespace warpsight::console {
namespace {

constexpr int kKeptLines = 2000;
constexpr std::size_t kMostListed = 60;

// Loaded only for a terminal, so that no other command, and no engine, pays for it.
void* library() {
  static void* const handle = dlopen(installed_path(WARPSIGHT_LIBEDIT).c_str(), RTLD_NOW);
  if (handle == nullptr) fail("cannot load the line editor ({}); install warpsight again, or use --batch", dlerror());
  return handle;
}

#define EDIT(name) reinterpret_cast<decltype(&::name)>(dlsym(library(), #name))

// Empty where there is no place for it.
std::filesystem::path history_path() try { return state_folder() / "history"; } catch (const Failure&) {
  return {};
}

}  // namespace

struct LineEditor::State {
  Hooks hooks;
  EditLine* editor = nullptr;
  History* lines = nullptr;
  HistEvent event{};
  bool was_interrupted = false;

  static State& of(EditLine* editor) {
    void* state = nullptr;
    EDIT(el_get)(editor, EL_CLIENTDATA, &state);
    return *static_cast<State*>(state);
  }

  static int read_character(EditLine* editor, wchar_t* character) {
    State& state = of(editor);
    std::mbstate_t partial{};
    while (true) {
      pollfd input{STDIN_FILENO, POLLIN, 0};
      const int ready = poll(&input, 1, 200);
      state.was_interrupted = state.hooks.take_interrupt();
      if (state.was_interrupted) return 0;
      if (ready == 0 && state.hooks.on_idle()) EDIT(el_set)(editor, EL_REFRESH);
      char byte = 0;
      if (ready <= 0) continue;
      if (::read(STDIN_FILENO, &byte, 1) != 1) return 0;
      const std::size_t length = std::mbrtowc(character, &byte, 1, &partial);
      if (length <= 1) return 1;
      if (length == std::numeric_limits<std::size_t>::max()) partial = {};
    }
  }

  static unsigned char complete(EditLine* editor, int /*key*/) {
    const LineInfo* info = EDIT(el_line)(editor);
    const std::string line(info->buffer, info->cursor);
    const std::vector<std::string> words = of(editor).hooks.complete(line);
    if (words.empty()) return CC_ERROR;
    const std::size_t typed = line.size() - (line.find_last_of(Console::kWordBreaks) + 1);
    const std::string common(words.front().begin(), std::ranges::mismatch(words.front(), words.back()).in1);
    const std::string added =
        printable(common.substr(typed)) + (words.size() == 1 && !common.ends_with(':') ? " " : "");
    if (!added.empty()) return EDIT(el_insertstr)(editor, added.c_str()) == 0 ? CC_REFRESH : CC_ERROR;
    std::string list = "\n";
    for (const std::string& word : std::span(words).first(std::min(words.size(), kMostListed)))
      list += printable(word) + "  ";
    std::puts((list + (words.size() > kMostListed ? "..." : "")).c_str());
    return CC_REDISPLAY;
  }
};

LineEditor::LineEditor(Hooks hooks) : state_(std::make_unique<State>(std::move(hooks))) {
  std::setlocale(LC_CTYPE, "");
  // A packaged libtinfo knows only the folder of the machine that built it. The program must not inherit ours.
  const bool sets_folders = std::getenv("TERMINFO_DIRS") == nullptr;
  if (sets_folders) setenv("TERMINFO_DIRS", "/etc/terminfo:/lib/terminfo:/usr/share/terminfo", 1);
  EditLine* editor = state_->editor = EDIT(el_init)("warpsight", stdin, stdout, stderr);
  if (sets_folders) unsetenv("TERMINFO_DIRS");
  state_->lines = EDIT(history_init)();
  EDIT(history)(state_->lines, &state_->event, H_SETSIZE, kKeptLines);
  EDIT(history)(state_->lines, &state_->event, H_SETUNIQUE, 1);
  EDIT(history)(state_->lines, &state_->event, H_LOAD, history_path().c_str());
  EDIT(el_set)(editor, EL_CLIENTDATA, state_.get());
  EDIT(el_set)(editor, EL_EDITOR, "emacs");
  EDIT(el_set)(editor, EL_PROMPT, +[](EditLine*) { return "(warpsight) "; });
  EDIT(el_set)(editor, EL_HIST, EDIT(history), state_->lines);
  EDIT(el_set)(editor, EL_GETCFN, State::read_character);
  EDIT(el_set)(editor, EL_ADDFN, "complete", "Complete the word", State::complete);
  EDIT(el_set)(editor, EL_BIND, "^I", "complete", nullptr);
  EDIT(el_set)(editor, EL_BIND, "^R", "em-inc-search-prev", nullptr);
  EDIT(el_set)(editor, EL_BIND, "^W", "ed-delete-prev-word", nullptr);
}

// NOLINTNEXTLINE(bugprone-exception-escape): the constructor has loaded the library.
LineEditor::~LineEditor() {
  EDIT(el_end)(state_->editor);
  EDIT(history_end)(state_->lines);
}

std::optional<std::string> LineEditor::read() {
  int count = 0;
  const char* text = nullptr;
  do {
    state_->was_interrupted = false;
    EDIT(el_resize)(state_->editor);
    // libedit would do this after the prompt, and a Ctrl-D typed between the two would be lost.
    EDIT(el_set)(state_->editor, EL_PREP_TERM, 1);
    text = EDIT(el_gets)(state_->editor, &count);
    if (text == nullptr) std::puts("");
    std::fflush(stdout);
  } while (state_->was_interrupted);
  if (text == nullptr) return std::nullopt;
  std::string line(trimmed(text));
  if (!line.empty()) {
    std::error_code no_history;
    create_directories(history_path().parent_path(), no_history);
    EDIT(history)(state_->lines, &state_->event, H_ENTER, line.c_str());
    EDIT(history)(state_->lines, &state_->event, H_SAVE, history_path().c_str());
  }
  return line;
}

}  // namespace warpsight::console
