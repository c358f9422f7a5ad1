#pragma once

#include "core/model/host_state.h"

// Which frames of a host stack mean something to the user. All is judged by names and paths.
namespace warpsight {

// The innermost frame of the user's own, or else the innermost of Python; null if there is neither.
const HostFrame* own_host_frame(const HostStack& stack);

// "train.py:88", "main (solver+0x1f40)", or "an unknown place".
std::string host_place(const HostStack& stack);

// What the user's own frame has called, for the reader: null where that would only be plumbing.
// In Python, the innermost function that is no wrapper. In C++, the public function of a library, such as cublasSgemm.
const HostFrame* operator_frame(const HostStack& stack);

// The innermost frame of a Python package that builds on the framework, such as a model of Transformers, if the user's
// own frame lies further out.
const HostFrame* model_frame(const HostStack& stack);

// A module that torch.compile has written.
bool is_inductor_file(std::string_view path);

// The frame through which a compiled function's stub enters the compiled code.
bool is_compiled_call(const HostFrame& frame);

// True for a launch from one of PyTorch's or NVIDIA's libraries, whose kernels the user cannot rebuild.
bool is_library_launch(const HostStack& stack);

}  // namespace warpsight
