#pragma once

#include "core/debugger/frame_storage.h"
#include "core/expr/evaluate.h"
#include "core/expr/format.h"

namespace warpsight {

// $1, $2 and so on, and the user's own $variables.
struct KeptValues {
  std::vector<expr::Value> history;
  std::map<std::string, expr::Value, std::less<>> named;
};

// "$R4", "$p0" or "$sp". Null for any other name.
std::optional<Register> register_named(std::string_view name);

// The names that one frame of one thread can see.
class FrameScope final : public expr::Scope {
 public:
  FrameScope(Debuggee& debuggee, KeptValues& kept, std::optional<Thread> thread, std::size_t physical,
             std::size_t inlined)
      : debuggee_(debuggee),
        kept_(kept),
        storage_(debuggee, thread, physical),
        has_thread_(thread.has_value()),
        is_innermost_(physical == 0),
        inlined_(inlined) {}

  struct Named {
    std::string name;
    std::optional<expr::Value> value;
    std::string problem;  // Why even its place is unknown.
  };

  // Without -G, only a kernel's own arguments are known.
  std::vector<Named> arguments();
  std::vector<Named> locals();
  // Why `locals` may not be all that there are; empty if they are.
  std::string why_locals_are_missing();
  const Type* result_type();
  std::vector<std::string> visible_names();

  std::string text_of(const Named& variable, expr::Style style = {});
  bool has_read_lane_state() const { return has_named_lane_ || storage_.has_read_lane_state(); }
  bool has_met_spill() const { return storage_.has_met_spill; }

  std::optional<expr::Value> find(std::string_view name) override;
  std::optional<expr::Value> find_dollar(std::string_view name) override;
  bool set_dollar(std::string_view name, const expr::Value& value) override;
  const Type* find_type(std::string_view name) override;
  std::string explain_missing(std::string_view name) override;

  Bytes read(MemoryRange range) override { return storage_.read(range); }
  std::uint32_t read(Register source) override { return storage_.read(source); }
  void write(Space space, std::uint64_t address, ByteView bytes) override { storage_.write(space, address, bytes); }
  void write(Register target, std::uint32_t word) override { storage_.write(target, word); }

 private:
  CodeAddress shown_instruction();
  CodePlace place();
  const FunctionScope* function_scope();
  std::vector<Named> variables(bool wants_arguments);
  bool has_variables() { return function_scope() != nullptr; }
  const TritonNames* triton() { return debuggee_.triton_names(place()); }
  bool is_trusted(const Variable& variable);
  bool is_block(std::string_view name);
  // The thread's share of it. Throws a Failure that says why not.
  expr::Value locate_block(std::string_view name);
  // By number, as "arg0", in any frame. With `is_by_name`, only in the kernel's frame, and by the names that they have.
  std::vector<Named> kernel_arguments(bool is_by_name);
  std::optional<expr::Value> find_in_source(std::string_view name);
  std::optional<expr::Value> find_built_in(std::string_view name);
  std::optional<expr::Value> find_global(std::string_view name);
  template <typename Look>
  auto search_modules(Look look);

  Debuggee& debuggee_;
  KeptValues& kept_;
  FrameStorage storage_;
  bool has_thread_;
  bool is_innermost_;
  std::size_t inlined_;
  bool has_named_lane_ = false;
  int constants_open_ = 0;  // Whose definitions are being evaluated.
};

}  // namespace warpsight
