#include "engine/code_map.h"

#include <utility>

#include "base/failure.h"

namespace warpsight {

CodeMap::CodeMap(Inspect& target) : target_(target) {
  for (const Module& module : target.modules()) entries_.push_back({module, false, false, nullptr});
  std::ranges::stable_sort(entries_, {}, [](const Entry& entry) { return entry.module.size; });
}

CodePlace CodeMap::look_in(Entry& entry, CodeAddress address) {
  if (!std::exchange(entry.was_fetched, true)) {
    try {
      entry.symbols = std::make_unique<ModuleSymbols>(target_.image(entry.module));
    } catch (const Failure& failure) {
      problems_.insert(std::format("A module has no names, because {}.", failure.what()));
    }
  }
  const Function* function = entry.symbols ? entry.symbols->cubin().function_at(address) : nullptr;
  if (function == nullptr) return {};
  entry.is_in_use = true;
  return {entry.symbols.get(), function, &entry.module};
}

CodePlace CodeMap::locate(DeviceId device, const Grid* grid, CodeAddress address) {
  const auto [known, is_new] = places_.try_emplace({device, address});
  CodePlace& place = known->second;
  if (!is_new || address == kNoAddress) return place;
  for (const bool wants_own_module : {true, false}) {
    for (Entry& entry : entries_) {
      const bool is_own_module = grid != nullptr && entry.module.id == grid->module;
      if (!place && entry.module.device == device && is_own_module == wants_own_module) place = look_in(entry, address);
    }
  }
  return place;
}

std::vector<Frame> CodeMap::frames(DeviceId device, const Grid* grid, CodeAddress address, const CallChain& callers) {
  std::vector<Frame> stack;
  const auto add = [&](CodeAddress at) {
    if (const CodePlace place = locate(device, grid, at)) {
      std::ranges::move(place.module->frames_at(*place.function, at), std::back_inserter(stack));
    } else {
      stack.emplace_back();
    }
  };
  add(address);
  for (const CodeAddress return_address : callers) add(call_before(return_address));
  return stack;
}

std::vector<std::pair<Module, SharedBytes>> CodeMap::modules_in_use() const {
  std::vector<std::pair<Module, SharedBytes>> modules;
  for (const Entry& entry : entries_) {
    if (entry.is_in_use) modules.emplace_back(entry.module, entry.symbols->cubin().image());
  }
  return modules;
}

std::vector<std::string> CodeMap::problems() const {
  std::set<std::string> all = problems_;
  for (const Entry& entry : entries_) {
    if (entry.symbols && !entry.symbols->damage().empty()) {
      all.insert(std::format("A module's lines are missing or incomplete, because {}.", entry.symbols->damage()));
    }
  }
  return {all.begin(), all.end()};
}

}  // namespace warpsight
