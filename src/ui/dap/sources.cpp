#include "ui/dap/sources.h"

#include <algorithm>

#include "base/descriptor.h"
#include "base/text.h"
#include "ui/dap/fields.h"

namespace warpsight::dap {

std::size_t Sources::hold(const Held& source) {
  const std::size_t index = std::ranges::find(held_, source) - held_.begin();
  if (index == held_.size()) held_.push_back(source);
  return index + 1;
}

const Sources::Held& Sources::held(std::size_t reference) const {
  if (reference == 0 || reference > held_.size())
    fail("this source is not on this machine; sourceFileMap says where it is");
  return held_[reference - 1];
}

std::optional<Json> Sources::of(const Frame& frame) {
  if (!frame.file || !frame.line) return std::nullopt;
  const CompiledFile file{*frame.file, frame.file_size};
  const std::optional<Json> here = (is_editor_remote ? ours : editors).find(file);
  Json source = here.value_or(Json{{"name", file_name_of(file.path)},
                                   {"path", file.path},
                                   {"presentationHint", "deemphasize"},
                                   {"origin", "not found; sourceFileMap says where it is"}});
  if (!is_editor_remote) return source;
  if (const std::optional<std::string> theirs = editors.mapped(file.path)) {
    source = {{"name", file_name_of(file.path)}, {"path", *theirs}};
  } else if (here) {
    source["sourceReference"] = hold(file);
  }
  // With these, a relay beside the editor finds its own copy.
  source["adapterData"] = {{"compiledAs", file.path}};
  set_if_known(source["adapterData"], "size", file.size);
  return source;
}

Json Sources::machine_code(CodeAddress function, const std::string& name) {
  return {{"name", name + ".sass"}, {"sourceReference", hold(function)}, {"origin", "machine code"}};
}

std::string Sources::text_of(const CompiledFile& file) {
  constexpr std::uint64_t kLargestSource = 32 << 20;
  const std::string path = ours.find(file).value_or(Json::object()).value("path", file.path);
  if (size_of_file(path) > kLargestSource)
    fail("{} is over {}, the limit for a source", path, size_text(kLargestSource));
  std::optional<std::string> text = read_text(path);
  if (!text) fail_errno("cannot read " + path);
  return std::move(*text);
}

}  // namespace warpsight::dap
