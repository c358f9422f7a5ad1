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
    if (entry.tag == kCompileUnit) line_program = entry.number(kStatementList);
    if (entry.tag == kSubprogram)
      function_names[entry.offset] = entry.text(entry.text(kLinkageName).empty() ? kName : kLinkageName);
    if (entry.tag != kInlinedSubroutine) return;
    scopes.push_back({CodeAddress{entry.number(kLowPc)},
                      CodeAddress{entry.number(kHighPc)},
                      {},
                      line_program,
                      entry.number(kCallFile),
                      static_cast<std::uint32_t>(entry.number(kCallLine))});
    origins.push_back(entry.number(kAbstractOrigin));
  });
  for (std::size_t i = 0; i < scopes.size(); i++) scopes[i].function = function_names[origins[i]];
  return scopes;
}

}  // namespace warpsight
