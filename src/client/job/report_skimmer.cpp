#include "client/job/report_skimmer.h"

#include <format>

#include "base/failure.h"
#include "core/report/json.h"

namespace warpsight::job {
namespace {

// The length of the list that starts `text`, or 0 if none does. A list of frames holds no other list.
std::size_t flat_list_length(std::string_view text) {
  bool is_in_string = false;
  for (std::size_t at = 0; text.starts_with('[') && at < text.size(); at++) {
    const char letter = text[at];
    if (letter == '\\') at++;
    if (letter == '"') is_in_string = !is_in_string;
    if (letter == ']' && !is_in_string) return at + 1;
  }
  return 0;
}

}  // namespace

const ReportSkimmer::Stack& ReportSkimmer::stack_in(std::string_view list) {
  std::string key(list);
  if (const auto known = stacks_.find(key); known != stacks_.end()) return known->second;
  Report both = report_from_json(
      std::format(R"({{"schema": {}, "faults": [{{"frames": {}}}], "host_threads": [{{"frames": {}}}]}})",
                  Report::kSchema, list, list));
  return stacks_[std::move(key)] = {std::move(both.faults.at(0).frames), std::move(both.host_threads.at(0).frames)};
}

Report ReportSkimmer::skim(std::string_view text) {
  constexpr std::string_view kKey = R"("frames":)";
  static constexpr std::string_view kStandIn = "(skimmed)";
  constexpr std::size_t kMostStacks = 4096;
  if (stacks_.size() > kMostStacks) stacks_.clear();
  try {
    // Each stack gives way to one frame, whose offset is its place in `found`.
    std::vector<const Stack*> found;
    std::string shorter;
    std::string_view rest = text;
    for (std::size_t at = 0; (at = rest.find(kKey)) != std::string_view::npos;) {
      shorter += rest.substr(0, at + kKey.size());
      rest.remove_prefix(std::min(rest.find_first_not_of(" \t\r\n", at + kKey.size()), rest.size()));
      const std::size_t length = flat_list_length(rest);
      shorter += std::format(R"([{{"file":"{}","offset":{}}}])", kStandIn, found.size());
      found.push_back(&stack_in(rest.substr(0, length)));
      rest.remove_prefix(length);
    }
    Report report = report_from_json(shorter.append(rest));
    const auto restore = [&](auto& frames, auto real) {
      if (frames.size() != 1 || frames.front().file != kStandIn) fail("a stack was not found");
      frames = found.at(frames.front().offset)->*real;
    };
    for (Fault& fault : report.faults) restore(fault.frames, &Stack::on_gpu);
    for (HostThreads& threads : report.host_threads) restore(threads.frames, &Stack::on_host);
    for (Kernel& kernel : report.kernels) {
      for (Group& group : kernel.groups) restore(group.frames, &Stack::on_gpu);
    }
    return report;
  } catch (const std::exception&) {
    return report_from_json(text);  // It is written in another way, or this says what is wrong with it.
  }
}

}  // namespace warpsight::job
