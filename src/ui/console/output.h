#pragma once

#include "base/json_text.h"
#include "core/debugger/table.h"
#include "core/render/page.h"
#include "core/render/source_files.h"
#include "core/report/report.h"

#include <functional>

namespace warpsight::console {

// Where answers go: lines of text as they come, or one line of JSON for each command.
class Output {
 public:
  using Tone = Page::Tone;

  using Sink = std::function<void(const std::string& text, bool is_error)>;

  Output(Sink sink, bool is_json, std::vector<SourceFiles::Mapping> mappings, bool has_colour)
      : sink_(std::move(sink)), is_json_(is_json), has_colour_(has_colour), sources_(std::move(mappings)) {}

  virtual ~Output() = default;

  void line(std::string_view text, Tone tone = Tone::kPlain);
  // Text that a Page has made safe.
  virtual void page(const std::string& text);
  // Fails if the file is not here, or ends before `first`.
  virtual void source(const Frame& frame, std::uint32_t first, std::uint32_t last);
  // The frame's line of source, after `header` if that is wanted, or if the source is not here.
  virtual void place(const Frame& frame, const std::function<std::string()>& header, bool with_header);
  virtual void report(const Report& report);
  void table(const Table& table);
  // Only JSON shows it.
  virtual void field(const char* name, Json value);
  void error(const std::exception& error);
  virtual void error_page(const std::string& text) { sink_(text, true); }

  virtual void use_json_once() { is_json_once_ = true; }
  virtual void end_answer(std::string_view command);

  SourceFiles& sources() { return sources_; }
  bool has_colour() const { return has_colour_ && !is_json(); }

 private:
  bool is_json() const { return is_json_ || is_json_once_; }

  Sink sink_;
  bool is_json_;
  bool is_json_once_ = false;
  bool has_colour_;
  SourceFiles sources_;
  Json answer_ = Json::object();
};

}  // namespace warpsight::console
