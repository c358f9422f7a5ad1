#pragma once

#include <map>
#include <memory>

#include "core/cubin/cubin.h"
#include "core/debugger/triton_blocks.h"

namespace warpsight {

// The names in a Triton kernel. Its cubin has none that can be trusted: they are in the IR beside it, in Triton's
// cache.
struct TritonNames {
  struct Argument {
    std::string name;  // Empty if it is unknown.
    const Type* type = nullptr;
    bool is_hidden = false;  // Triton adds pointers to its scratch memory.
  };

  static constexpr std::string_view kHasNoPlaces =
      "Triton records where values are only under 'warpsight debug', or with LLVM_EXTRACT_DI_LOCAL_VARIABLES=1";

  enum class Local : std::uint8_t { kScalar, kFromHelper, kBlock };

  // `source` is the kernel's file, and `pid` is 0 unless the process is here.
  static TritonNames of(const Cubin& cubin, const Function& kernel, const std::string& source, std::int32_t pid);
  // Takes the names from the IR, if its arguments fit those of the PTX.
  void read_ir(std::string_view ir, std::string_view kernel);

  std::string explain_missing(std::string_view name) const;

  std::vector<Argument> arguments;
  std::map<std::string, Local, std::less<>> locals;
  bool has_ir = false;
  std::shared_ptr<const TritonBlocks> blocks;  // Null unless the code says where its values are.
};

// The lines of the body of a Python function that is decorated with @triton.jit or the like; null if there is none.
std::optional<std::pair<std::uint32_t, std::uint32_t>> body_of_jit_function(std::string_view source,
                                                                            std::string_view name);

}  // namespace warpsight
