#pragma once

#include <map>

#include "core/cubin/register_map.h"
#include "core/cubin/type_reader.h"

namespace warpsight {

struct Variable {
  std::string name;
  const Type* type = nullptr;
  bool is_argument = false;
  Space space{};
  const dwarf::Value* location = nullptr;  // An expression, or the offset of a list of them.
  const dwarf::Value* constant = nullptr;
};

// A function, or an inlined copy of one, at one instruction.
struct FunctionScope {
  std::vector<Variable> variables;  // Those of inner blocks first.
  const Type* result = nullptr;
};

// The variables and types of a module that was built with -G.
class DebugInfo {
 public:
  explicit DebugInfo(const Cubin& cubin);
  DebugInfo(const DebugInfo&) = delete;
  DebugInfo& operator=(const DebugInfo&) = delete;

  // Outermost first; empty where there is no information.
  const std::vector<FunctionScope>& scopes_at(CodeAddress address);

  // A name may leave out its namespaces.
  std::optional<Variable> global(std::string_view name);
  const Type* type_named(std::string_view name);
  std::optional<std::pair<const Type*, std::int64_t>> enumerator(std::string_view name);
  std::vector<std::string> global_names() const;

  // The DWARF expression for the variable's place; empty where it has none.
  ByteView location_at(const Variable& variable, CodeAddress address) const;

  const RegisterMap& registers() const { return registers_; }

 private:
  Variable variable_of(const dwarf::Entry& entry);
  void enter(const dwarf::Entry& block, CodeAddress address, std::vector<FunctionScope>& scopes);

  dwarf::EntryTree tree_;
  dwarf::TypeReader types_;
  ByteView location_lists_;
  RegisterMap registers_;
  std::map<CodeAddress, const dwarf::Entry*> functions_;
  std::vector<std::pair<std::string, const dwarf::Entry*>> globals_;
  std::map<CodeAddress, std::vector<FunctionScope>> scopes_;
};

}  // namespace warpsight
