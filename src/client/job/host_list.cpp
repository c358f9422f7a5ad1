#include "client/job/host_list.h"

#include <algorithm>
#include <fstream>
#include <unordered_set>

#include "base/failure.h"
#include "base/numbers.h"
#include "base/text.h"

namespace warpsight::job {
namespace {

constexpr std::size_t kLongestHostName = 255;
constexpr std::size_t kLargestHostFile = 16 << 20;

bool is_number(std::string_view text) {
  constexpr std::size_t kMostDigits = 9;
  return !text.empty() && text.size() <= kMostDigits && text.find_first_not_of("0123456789") == std::string_view::npos;
}

void check_host_count(std::size_t count) {
  if (count > kMostHosts) fail("there are over {} hosts, which is the limit", with_commas(kMostHosts));
}

// "01-03,7" gives 01, 02, 03 and 7.
std::vector<std::string> numbers_between_brackets(std::string_view ranges) {
  std::vector<std::string> numbers;
  for (const std::string_view range : split(ranges, ", ")) {
    const std::string_view digits = range.substr(0, range.find('-'));
    const auto first = parse_number<std::uint32_t>(digits);
    const auto last = parse_number<std::uint32_t>(range.substr(range.find('-') + 1));
    if (!first || !last || *last < *first) fail("'{}' is not a number, or a range such as 01-16", range);
    check_host_count(numbers.size() + *last - *first + 1);
    for (std::uint64_t number = *first; number <= *last; number++)
      numbers.push_back(std::format("{:0{}}", number, digits.size()));
  }
  if (numbers.empty()) fail("there are no numbers between '[' and ']'");
  return numbers;
}

void check_host_name(std::string_view name) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || std::string_view("-._:@/").find(letter) != std::string_view::npos;
  };
  if (name.size() > kLongestHostName) fail("a host's name is over {} characters long", kLongestHostName);
  if (name.starts_with('-') || !std::ranges::all_of(name, is_plain))
    fail("'{}' is not a host's name: those have only letters, digits and - . _ : @ /, and do not start with -", name);
}

std::vector<std::string> names_of_pattern(std::string_view pattern) {
  std::vector<std::string> names{""};
  for (std::string_view rest = pattern; !rest.empty();) {
    const bool is_range = rest.starts_with('[');
    const std::size_t end = rest.find(is_range ? ']' : '[');
    if (is_range && end == std::string_view::npos) fail("'{}' lacks a ']'", pattern.substr(0, kLongestHostName));
    const std::vector<std::string> endings =
        is_range ? numbers_between_brackets(rest.substr(1, end - 1)) : std::vector{std::string(rest.substr(0, end))};
    check_host_count(names.size() * endings.size());
    std::vector<std::string> longer;
    for (const std::string& name : names) {
      for (const std::string& ending : endings) check_host_name(longer.emplace_back(name + ending));
    }
    names = std::move(longer);
    rest.remove_prefix(is_range ? end + 1 : std::min(end, rest.size()));
  }
  return names;
}

std::vector<std::string_view> patterns_in(std::string_view list) {
  std::vector<std::string_view> patterns;
  bool is_in_brackets = false;
  for (std::size_t start = 0, at = 0; at <= list.size(); at++) {
    if (at < list.size() && (list[at] == '[' || list[at] == ']')) is_in_brackets = list[at] == '[';
    if (at < list.size() && (is_in_brackets || std::string_view(", \t\r\n").find(list[at]) == std::string_view::npos))
      continue;
    if (at > start) patterns.push_back(list.substr(start, at - start));
    start = at + 1;
  }
  return patterns;
}

class HostSet {
 public:
  void add(std::string_view pattern) {
    for (std::string& name : names_of_pattern(pattern)) {
      // A file may name a host once for each rank, but must not make us spell out the same ranges for ever.
      check_host_count(++named_ / kMostRepeats);
      if (known_.insert(name).second) hosts_.push_back(std::move(name));
      check_host_count(hosts_.size());
    }
  }

  std::vector<std::string> take() {
    if (hosts_.empty()) fail("no host is named");
    return std::move(hosts_);
  }

 private:
  static constexpr std::size_t kMostRepeats = 16;

  std::size_t named_ = 0;
  std::unordered_set<std::string> known_;
  std::vector<std::string> hosts_;
};

// The count of MPICH's "node1:8". With a scheme, as in "ssh://node1:2222", the number is a port.
std::string_view without_slots(std::string_view word) {
  const std::size_t colon = word.find(':');
  const bool has_count = colon != std::string_view::npos && colon > 0 && is_number(word.substr(colon + 1));
  return has_count ? word.substr(0, colon) : word;
}

}  // namespace

std::vector<std::string> expand_hosts(std::string_view list) {
  HostSet hosts;
  for (const std::string_view pattern : patterns_in(list)) hosts.add(pattern);
  return hosts.take();
}

std::vector<std::string> hosts_in_text(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) fail("it is not UTF-8 text; save it as that");
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  HostSet hosts;
  for (std::size_t number = 1; !text.empty(); number++) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(line.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(1, text.size()));
    const std::vector<std::string_view> words = patterns_in(line.substr(0, line.find('#')));
    try {
      for (std::size_t i = 0; i < words.size(); i++) {
        const bool is_setting =
            words[i].find('=') != std::string_view::npos || (i + 1 < words.size() && words[i + 1].starts_with('='));
        if (i > 0 && is_setting) break;
        if (i > 0 && is_number(words[i]))
          fail("'{}' is not a host; write slots={} if it is a count", words[i], words[i]);
        hosts.add(without_slots(words[i]));
      }
    } catch (const Failure& failure) {
      fail("line {}: {}", number, failure.what());
    }
  }
  return hosts.take();
}

std::vector<std::string> hosts_in_file(const std::filesystem::path& path) {
  // A stream, since it may be a pipe: --hostfile <(scontrol show hostnames).
  std::ifstream file(path, std::ios::binary);
  std::string text;
  for (std::array<char, 1 << 16> piece{}; file && text.size() <= kLargestHostFile;)
    text.append(piece.data(), file.read(piece.data(), piece.size()).gcount());
  if (text.size() > kLargestHostFile)
    fail("{} is over {}, the limit for a host file", path.string(), size_text(kLargestHostFile));
  if (!file.eof()) fail_errno("cannot read " + path.string());
  try {
    return hosts_in_text(text);
  } catch (const Failure& failure) {
    fail("{}: {}", path.string(), failure.what());
  }
}

}  // namespace warpsight::job
