#pragma once

#include "agent/recorder/record_file.h"

// Keeps the latest sources that the program has given to NVRTC. They are in no file, or in one that is deleted at once.
namespace warpsight::agent {

constexpr const char* kNvrtcCreateProgram = "nvrtcCreateProgram";

// For a program that has looked up that function.
void* wrap_nvrtc(void* function);
// For the libraries that are linked with it.
void hook_nvrtc_imports();
void write_compiled_sources(RecordFile& file);

}  // namespace warpsight::agent
