#include "core/debugger/table_json.h"
#include "core/debugger/views.h"
#include "ui/dap/adapter.h"
#include "ui/dap/memory_reference.h"
#include "ui/dap/paging.h"

namespace warpsight::dap {
namespace {

constexpr std::uint32_t kMostInstructions = 10'000;

const std::vector<ListedCode>& listing_around(Adapter& adapter, CodeAddress address) {
  adapter.begin_progress("Disassembling", false);
  return adapter.session.listings.around(adapter.debugger.debuggee(), address);
}

struct DisassembleArguments : Fields {
  std::uint64_t anchor = address_in(need<std::string>("memoryReference"));
  std::int64_t offset = get<std::int64_t>("offset");
  std::int64_t instruction_offset = get<std::int64_t>("instructionOffset");
  std::uint32_t count = need<std::uint32_t>("instructionCount");
};

// Only the function that holds the reference is shown, as each one costs a run of nvdisasm.
Json disassemble(Adapter& adapter, const DisassembleArguments& given) {
  if (given.count > kMostInstructions)
    fail("at most {} can be shown at once", counted(kMostInstructions, "instruction"));
  const std::vector<ListedCode>& listing = listing_around(adapter, CodeAddress{given.anchor});
  CodeAddress address{(((given.anchor + given.offset) / kInstructionSize) + given.instruction_offset) *
                      kInstructionSize};
  Json list = Json::array();
  for (; list.size() < given.count; address = address + kInstructionSize) {
    Json& row = list.emplace_back(Json{{"address", std::format("{:#x}", raw(address))}});
    const std::uint64_t index = listing.empty() ? 0 : (address - listing.front().address) / kInstructionSize;
    if (index >= listing.size()) {
      row.update({{"instruction", "(outside this function)"}, {"presentationHint", "invalid"}});
      continue;
    }
    const ListedCode& code = listing[index];
    row["instruction"] = code.text;
    set_if_known(row, "symbol", code.source.function);
    if (std::optional<Json> source = adapter.sources.of(code.source))
      row.update(
          {{"location", std::move(*source)}, {"line", code.source.line.value_or(1) - 1 + adapter.client.first_line}});
  }
  return {{"instructions", list}};
}

struct SourceArguments : Fields {
  std::optional<Fields> source = maybe<Fields>("source");
  std::size_t reference = get<std::size_t>("sourceReference");
};

Json source(Adapter& adapter, const SourceArguments& given) {
  const Sources::Held held =
      adapter.sources.held(given.source ? given.source->get("sourceReference", given.reference) : given.reference);
  if (const auto* file = std::get_if<CompiledFile>(&held)) return {{"content", adapter.sources.text_of(*file)}};
  std::string text;
  for (const ListedCode& code : listing_around(adapter, std::get<CodeAddress>(held)))
    text += std::format("{:#x}  {}\n", raw(code.address), code.text);
  return {{"content", text}};
}

struct ModulesArguments : Fields {
  Paging paging{get<std::uint64_t>("startModule"), get<std::uint64_t>("moduleCount")};
};

Json modules(Adapter& adapter, const ModulesArguments& given) {
  Json list = Json::array();
  if (!adapter.debugger.is_open()) return {{"modules", list}, {"totalModules", 0}};
  adapter.begin_progress("Reading the modules", false);
  const Json rows = rows_of(std::ranges::find(views(), "modules", &View::name)->make(adapter.debugger));
  std::set<std::string> ids;
  for (const Json& row : rows) {
    // The same code can be loaded more than once. Frames name the first.
    const auto code = row.at("module").get<std::string>();
    const std::string id = ids.insert(code).second ? code : std::format("{}-{}", code, list.size());
    const Json& kept = row.at("debug_info");
    list.push_back({{"id", id},
                    {"name", std::format("{} on GPU {}, {}", code, row.at("device").dump(),
                                         counted(row.at("functions").get<std::uint64_t>(), "function"))},
                    {"symbolStatus", kept == "variables" ? "Lines and variables"
                                     : kept == "lines"   ? "Lines only"
                                                         : "No debug information"}});
  }
  Json page = Json::array();
  for (const std::uint64_t index : given.paging.of(list.size())) page.push_back(list[index]);
  return {{"modules", page}, {"totalModules", list.size()}};
}

constexpr std::array kCodeRequests{
    handle<disassemble>("disassemble", Needs::kLull),
    handle<source>("source", Needs::kLull),
    handle<modules>("modules", Needs::kLull),
};

}  // namespace

std::span<const Handler> code_requests() { return kCodeRequests; }

}  // namespace warpsight::dap
