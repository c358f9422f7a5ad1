#pragma once

#include <string>

#include "core/analysis/code_map.h"
#include "core/model/control.h"

namespace warpsight {

// Where the user wants to stop.
struct Location {
  enum class Kind : std::uint8_t { kLine, kFunction, kAddress, kLaunch, kApiError, kNan, kWatch };

  Kind kind{};
  std::string name;          // The end of a file's path, a function, an expression, or a launch's kernel or nothing.
  std::uint64_t number = 0;  // The line, or the address.
  // Chooses among the files of that name; all count without it.
  std::function<bool(const SourceFile&)> accepts_file = nullptr;

  // "rows.cu:9", "9" in `current_file`, "scale_rows", or "rows.cu:scale_rows".
  static Location parse(std::string_view text, const std::optional<std::string>& current_file);
  std::string text() const;
  bool is_on_host() const { return kind == Kind::kApiError || kind == Kind::kNan; }
  // False for an event, which is never pending and has no line to show.
  bool is_place() const { return kind == Kind::kLine || kind == Kind::kFunction || kind == Kind::kAddress; }
};

struct Site {
  CodeSite code;
  std::size_t inlined = 0;  // How many inlined calls begin on this instruction, inside the place that was asked for.
  Frame source;
};

// True if `wanted` is the path, or its last parts.
bool is_file(std::string_view path, std::string_view wanted);

// False if the module has no such place, whatever else of it is loaded later.
bool may_hold(const ModuleSymbols& module, const Location& location);

// The instructions of one module at which to stop: one for each instance of a template, and each inlined copy.
std::vector<Site> find_sites(ModuleSymbols& symbols, DeviceId device, const Location& location);

// A warp that is broken just after a trap instruction has trapped, so a breakpoint cannot go there.
CodeAddress plantable(const Cubin& cubin, const Function& function, CodeAddress address);

}  // namespace warpsight
