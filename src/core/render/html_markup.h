#pragma once

#include <string>
#include <string_view>

#include "core/render/page.h"

namespace warpsight {

// `text` as the content of an element, or of an attribute in double quotes. Control characters are spelled out.
std::string html_text(std::string_view text);

// One line of a page, with its indentation and tone.
std::string html_line(const Page::Line& line);

// Has the classes card, strong, faint and alarm, and rules for headings, tables and buttons.
std::string_view html_style();

// A whole file around `body`, which is markup. It runs no script and loads nothing.
std::string html_document(std::string_view title, std::string_view body, std::string_view more_style = {});

}  // namespace warpsight
