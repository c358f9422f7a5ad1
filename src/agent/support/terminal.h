#pragma once

namespace warpsight::agent {

// A test runner such as pytest points standard error at a file of its own, and shows it only when the test is over. If
// that has happened, this writes a line to where standard error was at the start, or else to the terminal.
[[gnu::format(printf, 1, 2)]] void say_where_not_captured(const char* format, ...);

}  // namespace warpsight::agent
