#pragma once

#include <optional>
#include <set>

#include "core/cubin/call_frames.h"
#include "core/cubin/cubin.h"
#include "core/cubin/debug_info.h"
#include "core/cubin/frame.h"
#include "core/cubin/inline_scopes.h"
#include "core/cubin/line_table.h"

namespace warpsight {

// Judged by the path alone.
bool is_library_file(std::string_view path);

// Turns the code addresses of one module into source terms. Debug sections are read at first use.
class ModuleSymbols {
 public:
  explicit ModuleSymbols(SharedBytes image) : cubin_(std::move(image)) {}

  const Cubin& cubin() const { return cubin_; }

  // The inline chain at `address`, which lies in `function`; innermost first and never empty.
  std::vector<Frame> frames_at(const Function& function, CodeAddress address);

  // The same in the table's own terms; empty without line information.
  std::vector<SourceLine> chain_at(CodeAddress address);

  // Each address at which a line, or an inlined call, begins.
  void for_each_row(const std::function<void(CodeAddress, const SourceLine&)>& visit);

  // Where a -G function has put its arguments in their places; its start in any other build.
  CodeAddress end_of_prologue(const Function& function);

  bool is_triton() const;
  // The only instructions at which a line counts as beginning. Null where that is each row, as outside Triton.
  const std::optional<std::set<CodeAddress>>& statements_of(const Function& function);

  bool has_debug_info() const { return !cubin_.section(".debug_info").empty(); }
  // Null without -G. Fails if it is damaged.
  DebugInfo* debug_info();
  bool was_debug_info_read() const { return debug_info_ != nullptr; }
  const CallFrames& call_frames();

  // The line of PTX from which the instruction came; empty without -lineinfo or -G.
  std::string ptx_at(CodeAddress address) const;
  SourceLine ptx_place_at(CodeAddress address) const;

  // Why the line information could not be used, if it was there but damaged.
  const std::string& damage() const { return damage_; }

 private:
  struct Lines {
    LineTable table;
    std::vector<InlineScope> scopes;
    std::string fingerprint;
  };

  const Lines& lines();
  Cubin cubin_;
  mutable std::optional<bool> is_triton_;
  mutable std::optional<LineTable> ptx_lines_;
  std::map<CodeAddress, std::optional<std::set<CodeAddress>>> statements_;
  std::unique_ptr<DebugInfo> debug_info_;
  std::optional<CallFrames> call_frames_;
  std::optional<Lines> lines_;
  std::string damage_;
};

}  // namespace warpsight
