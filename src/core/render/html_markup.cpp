#include "core/render/html_markup.h"

#include <array>
#include <format>

namespace warpsight {

std::string html_text(std::string_view text) {
  std::string markup;
  for (const char character : printable(text)) {
    if (std::string_view("&<>\"'").find(character) == std::string_view::npos) {
      markup += character;
    } else {
      markup += std::format("&#{};", static_cast<int>(character));
    }
  }
  return markup;
}

std::string html_line(const Page::Line& line) {
  constexpr std::array kClasses{"", " strong", " faint", " alarm"};
  // A quoted line of source, "  12 | code", wraps under its code.
  const std::size_t bar = line.text.find_first_not_of(" 0123456789");
  const std::size_t hanging = bar != std::string::npos && line.text[bar] == '|' ? bar + 2 : 0;
  return std::format(R"(<div class="line{}" style="padding-left:{}ch;text-indent:-{}ch">{}</div>)",
                     kClasses.at(static_cast<std::size_t>(line.tone)), line.indent + hanging, hanging,
                     html_text(line.text));
}

std::string_view html_style() {
  return R"(
:root { color-scheme: light dark; --page: #f5f6f8; --card: #fff; --text: #1b2028; --faint: #5d6675; --edge: #dde1e7;
  --alarm: #c01c28; --lit: #fff3c4; --empty: #e9ecf0 }
@media (prefers-color-scheme: dark) { :root { --page: #14171c; --card: #1d2128; --text: #e4e7ec; --faint: #98a1b0;
  --edge: #323844; --alarm: #ff7b80; --lit: #463d17; --empty: #2a2f39 } }
body { margin: 0 auto; max-width: 78rem; padding: 1rem; background: var(--page); color: var(--text);
  font: 15px/1.45 system-ui, sans-serif }
h1 { font-size: 1.25rem; margin: 0 0 .4rem; overflow-wrap: anywhere }
h2 { font-size: 1rem; margin: 0 0 .4rem; overflow-wrap: anywhere }
.card { background: var(--card); border: 1px solid var(--edge); border-radius: 8px; padding: .7rem 1rem; margin: .7rem 0 }
.line, code, pre { font: 13px/1.5 ui-monospace, monospace; white-space: pre-wrap; overflow-wrap: anywhere }
.strong { font-weight: 700 }
.faint { color: var(--faint) }
.alarm { color: var(--alarm); font-weight: 700 }
table { border-collapse: collapse; width: 100% }
th, td { text-align: left; vertical-align: top; padding: .3rem .6rem; border-top: 1px solid var(--edge) }
th { border-top: 0; color: var(--faint) }
button { font: inherit; color: inherit; background: var(--page); border: 1px solid var(--edge); border-radius: 6px;
  padding: .1rem .7rem; cursor: pointer }
button:hover { border-color: var(--faint) }
)";
}

std::string html_document(std::string_view title, std::string_view body, std::string_view more_style) {
  return std::format(R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{}</title>
<style>{}{}</style>
<body>
{}
</body>
</html>
)",
                     html_text(title), html_style(), more_style, body);
}

}  // namespace warpsight
