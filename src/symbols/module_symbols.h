#pragma once

#include <optional>

#include "symbols/cubin.h"
#include "symbols/frame.h"
#include "symbols/inline_scopes.h"
#include "symbols/line_table.h"

namespace warpsight {

// Turns the code addresses of one module into source terms. Debug sections are read at first use.
class ModuleSymbols {
 public:
  explicit ModuleSymbols(SharedBytes image) : cubin_(std::move(image)) {}

  const Cubin& cubin() const { return cubin_; }

  // The inline chain at `address`, which lies in `function`; innermost first and never empty.
  std::vector<Frame> frames_at(const Function& function, CodeAddress address);

  // The line of PTX from which the instruction came; empty without -lineinfo or -G.
  std::string ptx_at(CodeAddress address) const;

  // Why the line information could not be used, if it was there but damaged.
  const std::string& damage() const { return damage_; }

 private:
  struct Lines {
    LineTable table;
    std::vector<InlineScope> scopes;
    std::string fingerprint;
  };

  const Lines& lines();
  std::vector<SourceLine> chain_at(CodeAddress address);

  Cubin cubin_;
  std::optional<Lines> lines_;
  std::string damage_;
};

}  // namespace warpsight
