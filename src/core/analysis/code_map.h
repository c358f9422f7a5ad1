#pragma once

#include <map>
#include <memory>
#include <set>

#include "core/cubin/module_symbols.h"
#include "core/model/inspect.h"

namespace warpsight {

// Where an instruction lies. Both pointers are null if it is in no known module.
struct CodePlace {
  ModuleSymbols* module = nullptr;
  const Function* function = nullptr;
  const Module* owner = nullptr;

  explicit operator bool() const { return function != nullptr; }
};

// Finds the module of an address, fetching as few images as it can: PyTorch's come to 100 MB.
class CodeMap {
 public:
  explicit CodeMap(Inspect& target);

  // `grid` may be null; its module is tried first. An address that was found once needs the target no more.
  CodePlace locate(DeviceId device, const Grid* grid, CodeAddress address);

  // The stack of an instruction and its callers, innermost first.
  std::vector<Frame> frames(DeviceId device, const Grid* grid, CodeAddress address, const CallChain& callers);

  // Takes in the loads and unloads since. True if there were any; places found before are then void.
  bool refresh();
  std::vector<Module> modules() const;
  // Null if its image cannot be read.
  ModuleSymbols* symbols_of(const Module& module);

  // The modules in which something was found.
  std::vector<std::pair<Module, SharedBytes>> modules_in_use() const;

  // Sentences on images that could not be read.
  std::vector<std::string> problems() const;

 private:
  struct Entry {
    Module module;
    bool was_fetched = false;
    bool is_in_use = false;
    std::unique_ptr<ModuleSymbols> symbols;
  };

  CodePlace look_in(Entry& entry, CodeAddress address);
  ModuleSymbols* fetch(Entry& entry);

  Inspect& target_;
  std::vector<Entry> entries_;  // Smallest first.
  std::map<std::pair<DeviceId, CodeAddress>, CodePlace> places_;
  std::set<std::string> problems_;
  std::vector<std::unique_ptr<ModuleSymbols>> retired_;  // Values that the user has kept may still have their types.
};

// A return address lies after its call.
constexpr CodeAddress call_before(CodeAddress return_address) { return return_address - kInstructionSize; }

}  // namespace warpsight
