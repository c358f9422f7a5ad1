// Makes an OpenGL context current on a GPU with no display. EGL is loaded by name, so that no header is needed.
#pragma once

#include <dlfcn.h>

inline bool make_egl_context() {
  void* egl = dlopen("libEGL.so.1", RTLD_NOW);
  if (egl == nullptr) return false;
  const auto find = reinterpret_cast<void* (*)(const char*)>(dlsym(egl, "eglGetProcAddress"));
  const auto call = [find](auto result, const char* name, auto... arguments) {
    const auto function = reinterpret_cast<decltype(result) (*)(decltype(arguments)...)>(find(name));
    return function != nullptr ? function(arguments...) : result;
  };
  constexpr int kDevicePlatform = 0x313F;
  constexpr int kOpenGl = 0x30A2;
  constexpr int kColourBuffer = 0x4000;
  void* const none = nullptr;
  void* device = nullptr;
  int count = 0;
  if (call(0, "eglQueryDevicesEXT", 1, &device, &count) == 0 || count == 0) return false;
  void* display = call(none, "eglGetPlatformDisplayEXT", kDevicePlatform, device, none);
  if (call(0, "eglInitialize", display, none, none) == 0 || call(0, "eglBindAPI", kOpenGl) == 0) return false;
  void* context = call(none, "eglCreateContext", display, none, none, none);
  if (context == nullptr || call(0, "eglMakeCurrent", display, none, none, context) == 0) return false;
  call(0, "glClear", kColourBuffer);
  call(0, "glFinish");
  return true;
}
