#pragma once

#include <variant>

#include "core/debugger/debuggee.h"
#include "ui/dap/source_paths.h"

namespace warpsight::dap {

// The sources that the editor is shown: files that it has, and texts that it must ask us for.
class Sources {
 public:
  // A file that only we have, or the machine code of a function.
  using Held = std::variant<CompiledFile, CodeAddress>;

  SourcePaths editors;
  SourcePaths ours;
  bool is_editor_remote = false;

  // Null if the frame has no file.
  std::optional<Json> of(const Frame& frame);
  Json machine_code(CodeAddress function, const std::string& name);

  // Fails if no source was given that reference.
  const Held& held(std::size_t reference) const;
  std::string text_of(const CompiledFile& file);

 private:
  std::size_t hold(const Held& source);

  std::vector<Held> held_;
};

}  // namespace warpsight::dap
