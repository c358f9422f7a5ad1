#include "os/process/process_environment.h"

#include "agent/protocol/environment.h"
#include "base/failure.h"
#include "base/text.h"
#include "os/process/address_space.h"
#include "os/process/process.h"

namespace warpsight {

ProcessEnvironment ProcessEnvironment::at_start(pid_t pid) {
  return in_text(read_text(proc_path(pid, "environ")).value_or(""));
}

ProcessEnvironment ProcessEnvironment::in_text(std::string_view text) {
  ProcessEnvironment environment;
  for (const std::string_view entry : split(text, {"\0", 1})) environment.entries_.emplace_back(entry);
  return environment;
}

ProcessEnvironment ProcessEnvironment::now(pid_t pid) {
  constexpr std::size_t kMostEntries = 1 << 14;
  try {
    AddressSpace space(pid, AddressSpace::Access::kRead);
    // An executable that uses the variable has the one copy that counts.
    const LoadedObject* executable = space.executable();
    std::uint64_t variable = executable != nullptr ? executable->symbol("__environ") : 0;
    if (variable == 0) variable = space.symbol_in({"libc.so", "libc-2"}, "__environ");
    ProcessEnvironment environment;
    for (auto place = read_value<std::uint64_t>(space.reader(), variable);
         place != 0 && environment.entries_.size() < kMostEntries; place += sizeof place) {
      const auto entry = read_value<std::uint64_t>(space.reader(), place);
      if (entry == 0) break;
      environment.entries_.push_back(space.read_string(entry));
    }
    return environment;
  } catch (const Failure&) {
    return at_start(pid);
  }
}

std::optional<std::string> ProcessEnvironment::operator[](std::string_view name) const {
  for (const std::string_view entry : entries_) {
    if (entry.starts_with(name) && entry.substr(name.size()).starts_with('='))
      return std::string(entry.substr(name.size() + 1));
  }
  return std::nullopt;
}

std::optional<std::string> ProcessEnvironment::preloaded_agent() const {
  const std::string preloads = (*this)["LD_PRELOAD"].value_or("");
  for (const std::string_view entry : split(preloads, ": ")) {
    if (entry.ends_with(protocol::kAgentFileName)) return std::string(entry);
  }
  return std::nullopt;
}

}  // namespace warpsight
