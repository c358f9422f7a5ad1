#pragma once

#include <string>

#include "core/cubin/ptx_listing.h"
#include "core/debugger/python_assignments.h"
#include "core/debugger/triton_ir.h"

namespace warpsight {

// Finds the PTX registers in which a thread holds its share of a block value. Triton's debug information keeps one
// element of a block, so they are worked out: the source says which assignment holds, the IR where its last step is,
// and the PTX which registers the instructions from that line and column leave. Whatever is in doubt is refused.
class TritonBlocks {
 public:
  struct Texts {
    std::string source;
    std::string first_ir;  // Before any optimisation.
    std::string ir;
    std::string ptx;
  };
  struct Share {
    const Type* type;  // An array, unless a reduction has made the value a scalar.
    std::vector<std::string_view> registers;
  };

  explicit TritonBlocks(Texts texts);
  TritonBlocks(const TritonBlocks&) = delete;
  TritonBlocks& operator=(const TritonBlocks&) = delete;

  // Just before that line of the PTX runs. If it is an inlined function's, such as tl.max, `call_line` is the kernel's
  // line that calls it. Throws a Failure that says why not.
  Share share_of(std::string_view name, std::uint32_t ptx_line, std::uint32_t call_line = 0) const;

 private:
  using Instructions = std::vector<const PtxInstruction*>;

  const TritonIr::Step& last_step(std::string_view name, Assignment assignment) const;
  Instructions instructions_of(const TritonIr::Step& step) const;
  bool holds_at(const PtxInstruction& here, Assignment assignment, const Instructions& own,
                const std::vector<std::string_view>& registers) const;

  Texts texts_;
  TritonIr first_ir_;
  TritonIr ir_;
  std::vector<PtxInstruction> ptx_;
};

}  // namespace warpsight
