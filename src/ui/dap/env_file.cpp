#include "ui/dap/env_file.h"

#include <algorithm>

#include "base/descriptor.h"
#include "base/failure.h"
#include "base/text.h"

namespace warpsight::dap {
namespace {

constexpr std::size_t kLargestEnvFile = 1 << 20;
constexpr std::string_view kBlanks = " \t";

class EnvReader {
 public:
  EnvReader(std::string_view text, const std::string& name) : text_(text), rest_(text), name_(name) {}

  EnvironmentChanges read() {
    EnvironmentChanges changes;
    for (; skip(" \t\n"), !rest_.empty(); take_until("\n")) {
      if (rest_.starts_with('#')) continue;
      if (take_keyword("unset")) {
        for (; !is_at_line_end(); skip(kBlanks)) changes.emplace_back(variable_name(), std::nullopt);
        continue;
      }
      take_keyword("export");
      std::string name = variable_name();
      skip(kBlanks);
      if (!rest_.starts_with('=')) complain("write it as NAME=VALUE, or as unset NAME");
      rest_.remove_prefix(1);
      changes.emplace_back(std::move(name), value());
    }
    return changes;
  }

 private:
  [[noreturn]] void complain(std::string_view problem) const {
    fail("{}:{}: {}", name_, 1 + std::ranges::count(text_.substr(0, text_.size() - rest_.size()), '\n'), problem);
  }

  bool is_at_line_end() const { return rest_.empty() || rest_.starts_with('\n') || rest_.starts_with('#'); }
  void skip(std::string_view letters) { rest_.remove_prefix(std::min(rest_.find_first_not_of(letters), rest_.size())); }

  std::string_view take_until(std::string_view letters) {
    const std::string_view taken = rest_.substr(0, rest_.find_first_of(letters));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  bool take_keyword(std::string_view word) {
    if (!rest_.starts_with(word) || rest_.substr(word.size(), 1).find_first_of(kBlanks) != 0) return false;
    rest_.remove_prefix(word.size());
    skip(kBlanks);
    return true;
  }

  std::string variable_name() {
    const std::string_view name = take_until(" \t\n=");
    const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '.' || c == '-'; };
    if (name.empty() || !std::ranges::all_of(name, is_plain))
      complain(std::format("'{}' is not the name of a variable", printable(name.substr(0, 60))));
    return std::string(name);
  }

  std::string value() {
    const std::string_view line = rest_.substr(0, rest_.find('\n'));
    const std::string_view start = trimmed(line);
    if (!start.starts_with('"') && !start.starts_with('\''))
      return std::string(trimmed(line.substr(0, std::min(line.find(" #"), line.find("\t#")))));
    skip(kBlanks);
    const char quote = rest_.front();
    std::string text;
    std::size_t at = 1;
    for (; at < rest_.size() && rest_[at] != quote; at++) {
      if (quote == '"' && rest_[at] == '\\' && rest_.substr(at + 1, 1).find_first_of("\"\\$`") == 0) at++;
      text += rest_[at];
    }
    if (at == rest_.size()) complain("the quote is never closed");
    rest_.remove_prefix(at + 1);
    skip(kBlanks);
    if (!is_at_line_end()) complain("there is more after the closing quote; put the whole value in quotes");
    return text;
  }

  std::string_view text_;
  std::string_view rest_;
  const std::string& name_;
};

}  // namespace

EnvironmentChanges parse_env_file(std::string_view text, const std::string& name) {
  if (text.find('\0') != std::string_view::npos) fail("{} is not UTF-8 text; save it as that", name);
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  std::string plain;
  for (std::size_t at = 0; at < text.size(); at++) {
    if (text.substr(at, 2) != "\r\n") plain += text[at] == '\r' ? '\n' : text[at];
  }
  return EnvReader(plain, name).read();
}

EnvironmentChanges read_env_file(const std::string& path) {
  return parse_env_file(read_users_file(path, kLargestEnvFile, "envFile"), path);
}

}  // namespace warpsight::dap
