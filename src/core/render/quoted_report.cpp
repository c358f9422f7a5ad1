#include "core/render/quoted_report.h"

#include "base/failure.h"
#include "base/json_text.h"
#include "core/render/html.h"
#include "core/report/json.h"

namespace warpsight {

// The quotes take the first line, and the report's JSON the rest.
std::string quoted_report(const Report& report, SourceFiles& sources) {
  report_html(report, sources, true);  // No view quotes more.
  return Json(sources.take_quotes()).dump(-1, ' ', true, Json::error_handler_t::replace) + "\n" + report_json(report);
}

Report read_quoted_report(std::string_view text, SourceFiles& sources) {
  const std::size_t end = std::min(text.find('\n'), text.size());
  try {
    sources.offer(Json::parse(text.substr(0, end)).get<SourceFiles::Quotes>());
  } catch (const Json::exception& error) {
    fail("the report from the other side is malformed: {}", error.what());
  }
  return report_from_json(text.substr(end));
}

}  // namespace warpsight
