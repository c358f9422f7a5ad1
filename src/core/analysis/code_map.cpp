#include "core/analysis/code_map.h"

#include <ranges>
#include <utility>

#include "base/failure.h"

namespace warpsight {

CodeMap::CodeMap(Inspect& target) : target_(target) { refresh(); }

bool CodeMap::refresh() {
  using Key = std::tuple<DeviceId, ModuleId, std::uint32_t>;
  const auto key_of = [](const Module& module) { return Key{module.device, module.id, module.revision}; };
  const std::vector<Module> modules = target_.modules();
  std::set<Key> unknown;
  for (const Module& module : modules) unknown.insert(key_of(module));
  const std::size_t removed = std::erase_if(entries_, [&](Entry& entry) {
    if (unknown.erase(key_of(entry.module)) > 0) return false;
    if (entry.symbols && entry.symbols->was_debug_info_read()) retired_.push_back(std::move(entry.symbols));
    return true;
  });
  if (removed == 0 && unknown.empty()) return false;
  for (const Module& module : modules) {
    if (unknown.contains(key_of(module))) entries_.push_back({module, false, false, nullptr});
  }
  std::ranges::stable_sort(entries_, {}, [](const Entry& entry) { return entry.module.size; });
  places_.clear();
  return true;
}

std::vector<Module> CodeMap::modules() const {
  const auto all = std::views::transform(entries_, &Entry::module);
  return {all.begin(), all.end()};
}

ModuleSymbols* CodeMap::symbols_of(const Module& module) {
  const auto entry = std::ranges::find_if(
      entries_, [&](const Entry& one) { return one.module.id == module.id && one.module.device == module.device; });
  return entry != entries_.end() ? fetch(*entry) : nullptr;
}

ModuleSymbols* CodeMap::fetch(Entry& entry) {
  if (!std::exchange(entry.was_fetched, true)) {
    try {
      entry.symbols = std::make_unique<ModuleSymbols>(target_.image(entry.module));
    } catch (const Failure& failure) {
      problems_.insert(std::format("A module has no names, because {}.", failure.what()));
    }
  }
  return entry.symbols.get();
}

CodePlace CodeMap::look_in(Entry& entry, CodeAddress address) {
  const Function* function = fetch(entry) != nullptr ? entry.symbols->cubin().function_at(address) : nullptr;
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
