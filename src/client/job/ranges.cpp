#include "client/job/ranges.h"

#include <algorithm>
#include <format>
#include <map>

#include "base/numbers.h"
#include "base/text.h"

namespace warpsight::job {
namespace {

std::string padded_ranges(std::vector<std::uint32_t> numbers, std::size_t width) {
  std::ranges::sort(numbers);
  return ranges_text(numbers, ",", width);
}

}  // namespace

std::string rank_ranges(std::vector<std::uint32_t> ranks) { return padded_ranges(std::move(ranks), 1); }

std::string node_ranges(const std::vector<std::string>& nodes) {
  constexpr std::size_t kMostDigits = 9;
  // By the name before the number, and the number's width.
  std::map<std::pair<std::string, std::size_t>, std::vector<std::uint32_t>> families;
  for (const std::string& node : nodes) {
    const std::size_t digits = node.size() - (node.find_last_not_of("0123456789") + 1);
    if (digits == 0 || digits > kMostDigits) {
      families[{node, 0}];
    } else {
      families[{node.substr(0, node.size() - digits), digits}].push_back(
          leading_number<std::uint32_t>(node.substr(node.size() - digits)));
    }
  }
  std::vector<std::string> names;
  for (auto family = families.begin(); family != families.end();) {
    auto& [key, numbers] = *family++;
    const auto& [stem, width] = key;
    // Wider numbers without zeros in front go on from these: 9, 10.
    for (; width > 0 && family != families.end() && family->first.first == stem &&
           std::to_string(std::ranges::min(family->second)).size() == family->first.second;
         ++family)
      numbers.insert(numbers.end(), family->second.begin(), family->second.end());
    const std::string list = padded_ranges(numbers, width);
    const bool is_one = list.find_first_of(",-") == std::string::npos;
    names.push_back(is_one ? stem + list : std::format("{}[{}]", stem, list));
  }
  return join(names, ",");
}

}  // namespace warpsight::job
