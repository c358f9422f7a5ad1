#include "os/symbolize/inline_chains.h"

#include <dwarf.h>

#include <ranges>

#include "os/symbolize/elfutils.h"

namespace warpsight {
namespace {

// By address: its function, and then the calls that are inlined there, outermost first.
using Scopes = std::map<std::uint64_t, std::vector<Dwarf_Die>>;

void for_each_address_in(Dwarf_Die& entry, auto& by_address, auto visit) {
  Dwarf_Addr base = 0;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  for (std::ptrdiff_t next = 0; (next = ELFUTILS(dwarf_ranges)(&entry, next, &base, &start, &end)) > 0;) {
    // The linker moves the code that it has dropped to address 0.
    for (auto at = by_address.lower_bound(start); start != 0 && at != by_address.end() && at->first < end; ++at)
      visit(at->first, at->second);
  }
}

// It goes through the whole unit, since the code of a lambda lies outside that of the function which declares it.
void find_scopes(const Dwarf_Die& unit, Scopes& scopes) {
  for (std::vector<Dwarf_Die> to_visit{unit}; !to_visit.empty();) {
    Dwarf_Die entry = to_visit.back();
    to_visit.pop_back();
    const int tag = ELFUTILS(dwarf_tag)(&entry);
    if (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine) {
      for_each_address_in(entry, scopes, [&](std::uint64_t, std::vector<Dwarf_Die>& found) {
        if (tag == DW_TAG_subprogram) found.clear();
        found.push_back(entry);
      });
    }
    Dwarf_Die next{};
    if (entry.addr != unit.addr && ELFUTILS(dwarf_siblingof)(&entry, &next) == 0) to_visit.push_back(next);
    if (ELFUTILS(dwarf_child)(&entry, &next) == 0) to_visit.push_back(next);
  }
}

// Also from the entry of which this one is an instance, which under -flto is in another unit.
std::string text_of(Dwarf_Die& entry, unsigned name) {
  Dwarf_Attribute attribute{};
  const char* text = ELFUTILS(dwarf_formstring)(ELFUTILS(dwarf_attr_integrate)(&entry, name, &attribute));
  return text != nullptr ? text : "";
}

Dwarf_Word number_of(Dwarf_Die& entry, unsigned name) {
  Dwarf_Attribute attribute{};
  Dwarf_Word number = 0;
  ELFUTILS(dwarf_formudata)(ELFUTILS(dwarf_attr)(&entry, name, &attribute), &number);
  return number;
}

std::string function_name(Dwarf_Die& entry) {
  for (const unsigned attribute : {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name}) {
    if (std::string name = text_of(entry, attribute); !name.empty()) return name;
  }
  return {};
}

// Empty if the address has no line.
std::vector<SourcePlace> chain_at(std::uint64_t address, Dwarf_Die& unit, std::vector<Dwarf_Die>& scopes) {
  Dwarf_Line* row = ELFUTILS(dwarf_getsrc_die)(&unit, address);
  int line = 0;
  Dwarf_Files* files = nullptr;
  if (ELFUTILS(dwarf_lineno)(row, &line) != 0 || ELFUTILS(dwarf_getsrcfiles)(&unit, &files, nullptr) != 0) return {};
  const std::filesystem::path folder = text_of(unit, DW_AT_comp_dir);
  const auto place = [&folder](const char* file, std::uint64_t number) {
    return SourcePlace{"", file != nullptr ? (folder / file).lexically_normal() : "",
                       static_cast<std::uint32_t>(number)};
  };
  std::vector<SourcePlace> chain{place(ELFUTILS(dwarf_linesrc)(row, nullptr, nullptr), line)};
  for (Dwarf_Die& scope : std::views::reverse(scopes)) {
    chain.back().function = function_name(scope);
    if (&scope == scopes.data()) break;
    chain.push_back(place(ELFUTILS(dwarf_filesrc)(files, number_of(scope, DW_AT_call_file), nullptr, nullptr),
                          number_of(scope, DW_AT_call_line)));
  }
  return chain;
}

}  // namespace

void find_inline_chains(Elf* elf, InlineChains& chains) {
  const std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf(ELFUTILS(dwarf_begin_elf)(elf, DWARF_C_READ, nullptr),
                                                      ELFUTILS(dwarf_end));
  Dwarf_Die root{};
  std::uint8_t type = 0;
  for (Dwarf_CU* unit = nullptr;
       ELFUTILS(dwarf_get_units)(dwarf.get(), unit, &unit, nullptr, &type, &root, nullptr) == 0;) {
    if (type != DW_UT_compile && type != DW_UT_skeleton) continue;
    Scopes scopes;
    for_each_address_in(root, chains, [&scopes](std::uint64_t address, const auto&) { scopes[address]; });
    if (scopes.empty()) continue;
    // With -gsplit-dwarf the lines are here, and the functions in a .dwo file, which libdw opens when it is asked.
    Dwarf_Die split{};
    ELFUTILS(dwarf_cu_info)(unit, nullptr, nullptr, nullptr, &split, nullptr, nullptr, nullptr);
    find_scopes(split.addr != nullptr ? split : root, scopes);
    for (auto& [address, found] : scopes) chains[address] = chain_at(address, root, found);
  }
}

}  // namespace warpsight
