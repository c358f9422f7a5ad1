// The requests beyond the specification: the focus, as in NVIDIA's extension, and the tables behind the views.

#include "core/debugger/focus_choice.h"
#include "core/debugger/table_json.h"
#include "core/debugger/views.h"
#include "ui/dap/frames.h"
#include "ui/dap/variables.h"

namespace warpsight::dap {
namespace {

constexpr std::size_t kMostWatches = 32;

Json axes_of(Dim3 index) { return {{"x", index.x}, {"y", index.y}, {"z", index.z}}; }

// An axis that is left out stays as it is.
std::optional<Dim3> index_in(const Fields& focus, const char* name, Dim3 now) {
  const std::optional<Fields> axes = focus.maybe<Fields>(name);
  if (!axes) return std::nullopt;
  return Dim3{axes->get("x", now.x), axes->get("y", now.y), axes->get("z", now.z)};
}

struct ChangeFocusArguments : Fields {
  Fields focus = need<Fields>("focus");
};

Json change_focus(Adapter& adapter, const ChangeFocusArguments& given) {
  Debugger& debugger = adapter.debugger;
  const Thread now = debugger.require_focus();
  const auto number = [&given](const char* name) { return given.focus.maybe<std::uint32_t>(name); };
  const FocusChoice choice{.device = number("device"),
                           .grid = number("grid"),
                           .block = index_in(given.focus, "blockIdx", now.id().block),
                           .thread = index_in(given.focus, "threadIdx", now.id().thread),
                           .sm = number("sm"),
                           .warp = number("warp"),
                           .lane = number("lane")};
  if (choice.is_empty()) fail("'focus' needs blockIdx or threadIdx, or else sm, warp or lane");
  select(debugger, {choice.find(debugger.debuggee(), now).id()});
  adapter.after_response([&adapter] { adapter.announce_focus(); });
  return describe_focus(debugger.focus());
}

struct TableArguments : Fields {
  std::string filter = get<std::string>("filter");
  Paging paging{get<std::uint64_t>("start"), get<std::uint64_t>("count")};
};

Json part_of_table(Adapter& adapter, const Table& whole, const TableArguments& given) {
  std::optional<Table> filtered;
  if (!given.filter.empty()) filtered.emplace(whole).filter(given.filter);
  const Table& table = filtered ? *filtered : whole;
  Table page{table.columns, {}};
  for (const std::uint64_t index : given.paging.of(table.rows.size())) page.rows.push_back(table.rows[index]);
  Json body = describe_focus(adapter.debugger.focus());
  body.update({{"columns", table.columns}, {"rows", rows_of(page)}, {"total", table.rows.size()}});
  return body;
}

struct InfoArguments : TableArguments {
  std::string page = need<std::string>("page");
};

Json info(Adapter& adapter, const InfoArguments& given) {
  const auto view = std::ranges::find(views(), given.page, &View::name);
  if (view == views().end()) fail("there is no page '{}'; 'warpsight/pages' lists them", given.page);
  std::map<std::string, Table>& pages = adapter.stopped.pages;
  if (!pages.contains(given.page)) pages.emplace(given.page, view->make(adapter.debugger));
  return part_of_table(adapter, pages.at(given.page), given);
}

Json pages(Adapter&, const Fields&) {
  Json list = Json::array();
  for (const View& view : views()) list.push_back({{"name", view.name}, {"description", view.description}});
  return {{"pages", list}};
}

struct WarpWatchArguments : TableArguments {
  std::string expressions = get<std::string>("expressions");
  std::optional<std::size_t> frame = maybe<std::size_t>("frameId");
  char letter = get<bool>("hex") ? 'x' : 0;
};

Json warp_watch(Adapter& adapter, const WarpWatchArguments& given) {
  std::vector<expr::Expression> expressions;
  for (const std::string_view text : split_at_commas(given.expressions)) {
    if (text.empty()) continue;
    if (expressions.size() == kMostWatches) fail("at most {} expressions can be watched", kMostWatches);
    expr::Expression& expression = expressions.emplace_back(expr::Expression::parse(text));
    if (assigns(expression.root)) fail("{} would change the program", text);
    // A variable may have the name of one of the table's own columns.
    if (text == "focus" || text == "lane" || text == "thread" || text == "diverged")
      expression = expr::Expression::parse(std::format("({})", text));
  }
  // A frame of another thread, or of an earlier stop, leaves the innermost one.
  const std::optional<FrameRef> frame = given.frame ? adapter.stopped.frames.find(*given.frame) : std::nullopt;
  const ThreadId focus = adapter.debugger.require_focus().id();
  select(adapter.debugger, frame && frame->thread == focus ? *frame : FrameRef{focus});
  return part_of_table(adapter, watch_warp(adapter.debugger, expressions, given.letter), given);
}

constexpr std::array kCudaRequests{
    handle<change_focus>("changeCudaFocus"),
    handle<pages>("warpsight/pages", Needs::kNothing),
    handle<info>("warpsight/info"),
    handle<warp_watch>("warpsight/warpWatch"),
};

}  // namespace

std::span<const Handler> cuda_requests() { return kCudaRequests; }

Json describe_focus(const std::optional<Thread>& focus) {
  if (!focus) return Json::object();
  const ThreadId id = focus->id();
  return {{"focus", {{"type", "software"}, {"blockIdx", axes_of(id.block)}, {"threadIdx", axes_of(id.thread)}}},
          {"place",
           {{"device", raw(id.device)},
            {"grid", raw(id.grid)},
            {"sm", focus->warp->ref.sm},
            {"warp", focus->warp->ref.slot},
            {"lane", focus->lane}}}};
}

}  // namespace warpsight::dap
