#include "core/debugger/source_constants.h"

#include <algorithm>

#include "base/text.h"
#include "core/analysis/source_text.h"

namespace warpsight {

std::optional<std::string> constant_in_source(std::string_view source, std::string_view name) {
  std::optional<std::string> found;
  int definitions = 0;
  int conditionals = 0;
  bool is_in_comment = false;
  for (const std::string_view line : lines_in(source)) {
    // A line of a comment, or of code that is commented out, defines nothing.
    if (is_in_comment || trimmed(line).starts_with("//") || trimmed(line).starts_with("/*")) {
      is_in_comment = !trimmed(line).starts_with("//") ? line.find("*/") == std::string_view::npos : is_in_comment;
      continue;
    }
    conditionals += line.starts_with("#if") ? 1 : line.starts_with("#endif") ? -1 : 0;
    const std::size_t start = line.find_first_of("={");
    const std::size_t end = line.find(';');
    if (start >= end || line.find(name) == std::string_view::npos) continue;
    std::vector<std::string_view> words = split(line.substr(0, start), " \t");
    if (words.size() < 2 || words.back() != name) continue;
    words.pop_back();
    if (std::erase(words, "constexpr") + std::erase(words, "const") == 0) continue;
    definitions++;
    // An indented one belongs to a function or a class, and one under #if may not have been compiled.
    if (end == std::string_view::npos || line.starts_with(' ') || line.starts_with('\t') || conditionals > 0) continue;
    for (const std::string_view word : {"static", "inline", "__device__"}) std::erase(words, word);
    const std::string_view value = line.substr(start + 1, end - start - (line[start] == '{' ? 2 : 1));
    const std::string type = join(words, " ");
    found = type == "auto" ? std::string(value) : std::format("({})({})", type, value);
  }
  return definitions == 1 ? found : std::nullopt;
}

}  // namespace warpsight
