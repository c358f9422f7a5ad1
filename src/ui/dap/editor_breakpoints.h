#pragma once

#include "core/debugger/debugger.h"
#include "ui/dap/connection.h"
#include "ui/dap/sources.h"

namespace warpsight::dap {

// Keeps the editor's lists of breakpoints and the debugger's in step.
class EditorBreakpoints {
 public:
  struct Wanted {
    Json key;                          // The place, then the conditions. One with the same key keeps its hits.
    std::function<Breakpoint()> make;  // It may fail, which spoils no other.
    bool shows_source = true;          // Else the editor has said where it belongs.
  };

  EditorBreakpoints(Debugger& debugger, Sources& sources, const std::uint32_t& first_line)
      : debugger_(debugger), sources_(sources), first_line_(first_line) {}

  // The editor always sends a whole list: that of one file, say. Returns the body of the response.
  Json replace(const std::string& list, const std::vector<Wanted>& wanted);
  void announce_changes(Connection& editor);
  // Null for one that the editor did not set.
  std::optional<std::string> list_of(int number) const;
  // The data breakpoint that was set with this dataId, if it is still there.
  std::optional<Breakpoint> watchpoint(const std::string& id) const;

 private:
  struct Entry {
    std::string list;
    Json key;
    bool shows_source = true;
    Json announced;
  };

  Json describe(int number, const Entry& entry);

  Debugger& debugger_;
  Sources& sources_;
  const std::uint32_t& first_line_;
  std::map<int, Entry> entries_;
};

constexpr const char* kFunctionList = "functions";
constexpr const char* kInstructionList = "instructions";
constexpr const char* kDataList = "data";
constexpr const char* kFilterList = "filters";

}  // namespace warpsight::dap
