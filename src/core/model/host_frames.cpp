#include "core/model/host_frames.h"

#include <algorithm>
#include <format>

#include "base/text.h"

namespace warpsight {
namespace {

std::string_view file_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

// The outermost frame in the library or program that called CUDA.
const HostFrame* entry_of_caller(const HostStack& stack) {
  const HostFrame* found = nullptr;
  for (const HostFrame& frame : stack) {
    if (found != nullptr && frame.module != found->module) break;
    if (!file_name(frame.module.value_or("")).starts_with("libcudart")) found = &frame;
  }
  return found;
}

bool is_wrapper(const HostFrame& frame) {
  const std::string file = frame.file.value_or("<");
  const std::string function = frame.function.value_or("");
  // Python 3.10 gives no qualified names, in which a decorator's closure shows.
  constexpr std::array<std::string_view, 10> kNames{"_call_impl",
                                                    "_wrapped_call_impl",
                                                    "__call__",
                                                    "wrapper",
                                                    "wrapped",
                                                    "inner",
                                                    "decorate_context",
                                                    "_engine_run_backward",
                                                    "__torch_function__",
                                                    "handle_torch_function"};
  return file.starts_with('<') || is_inductor_file(file) || function.find("<locals>") != std::string::npos ||
         std::ranges::count(kNames, std::string_view(function).substr(function.rfind('.') + 1)) > 0 ||
         contains_any(
             file, {"/torch/_dynamo/", "/torch/_inductor/", "/torch/_functorch/", "/triton/", "/numba/", "/jax/_src/"});
}

// Python's own files, too.
bool is_frameworks(const HostFrame& frame) {
  const std::string file = frame.file.value_or("");
  return !contains_any(file, {"/site-packages/", "/dist-packages/"}) ||
         contains_any(file, {"-packages/torch/", "-packages/cupy"});
}

// Among the Python frames within the user's own.
template <typename Test>
const HostFrame* innermost_meaningful(const HostStack& stack, Test passes) {
  for (const HostFrame& frame : stack) {
    if (!frame.library) break;
    const bool is_stub = &frame != stack.data() && is_compiled_call((&frame)[-1]);
    if (frame.language == Language::kPython && !is_stub && !is_wrapper(frame) && passes(frame)) return &frame;
  }
  return nullptr;
}

}  // namespace

const HostFrame* own_host_frame(const HostStack& stack) {
  auto found = std::ranges::find(stack, false, &HostFrame::library);
  if (found == stack.end()) found = std::ranges::find(stack, Language::kPython, &HostFrame::language);
  return found != stack.end() ? &*found : nullptr;
}

std::string host_place(const HostStack& stack) {
  const HostFrame* own = own_host_frame(stack);
  if (own != nullptr && own->file && own->line) return std::format("{}:{}", file_name(*own->file), *own->line);
  const HostFrame* shown = own != nullptr ? own : entry_of_caller(stack);
  if (shown == nullptr || !shown->module) return "an unknown place";
  const std::string place = std::format("{}+{:#x}", file_name(*shown->module), shown->offset);
  return own != nullptr && own->function ? std::format("{} ({})", *own->function, place) : place;
}

const HostFrame* operator_frame(const HostStack& stack) {
  const HostFrame* own = own_host_frame(stack);
  if (own == nullptr || own == stack.data()) return nullptr;
  if (own->language == Language::kPython) return innermost_meaningful(stack, [](const HostFrame&) { return true; });
  const HostFrame& callee = own[-1];
  const bool is_public = callee.function && callee.module != own->module && !callee.function->starts_with("cuda");
  return is_public ? &callee : nullptr;
}

const HostFrame* model_frame(const HostStack& stack) { return innermost_meaningful(stack, std::not_fn(is_frameworks)); }

// Its name is "c" and a hash of 51 letters and digits, wherever the user keeps the cache.
bool is_inductor_file(std::string_view path) {
  const std::string_view name = file_name(path);
  return name.size() == 55 && name.starts_with('c') && name.ends_with(".py") &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz234567") == 52;
}

bool is_compiled_call(const HostFrame& frame) {
  return frame.file.value_or("").ends_with("/_dynamo/eval_frame.py") &&
         frame.function.value_or("").starts_with("DisableContext.");
}

bool is_library_launch(const HostStack& stack) {
  return std::ranges::any_of(stack, [](const HostFrame& frame) {
    return is_inductor_file(frame.file.value_or("")) ||
           contains_any(frame.module.value_or(""),
                        {"/libtorch_cuda", "/libcublas", "/libcudnn", "/libnccl", "/libcufft", "/libcusparse",
                         "/libcusolver", "/libcurand", "/libcutensor", "/xla_cuda"});
  });
}

}  // namespace warpsight
