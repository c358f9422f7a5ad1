#include "core/cubin/inline_scopes.h"

#include <unordered_map>

#include "core/cubin/dwarf_entries.h"

namespace warpsight {

std::vector<InlineScope> read_inline_scopes(ByteView info, ByteView abbreviations, ByteView strings) {
  using namespace dwarf;
  std::vector<InlineScope> scopes;
  std::vector<std::uint64_t> origins;
  std::unordered_map<std::uint64_t, std::string_view> function_names;
  std::uint64_t line_program = 0;
  for_each_entry(info, abbreviations, strings, [&](const Entry& entry) {
    if (entry.tag == DW_TAG_compile_unit) line_program = entry.number(DW_AT_stmt_list);
    if (entry.tag == DW_TAG_subprogram)
      function_names[entry.offset] =
          entry.text(entry.text(DW_AT_MIPS_linkage_name).empty() ? DW_AT_name : DW_AT_MIPS_linkage_name);
    if (entry.tag != DW_TAG_inlined_subroutine) return;
    scopes.push_back({CodeAddress{entry.number(DW_AT_low_pc)},
                      CodeAddress{entry.number(DW_AT_high_pc)},
                      {},
                      line_program,
                      entry.number(DW_AT_call_file),
                      static_cast<std::uint32_t>(entry.number(DW_AT_call_line))});
    origins.push_back(entry.number(DW_AT_abstract_origin));
  });
  for (std::size_t i = 0; i < scopes.size(); i++) scopes[i].function = function_names[origins[i]];
  return scopes;
}

}  // namespace warpsight
