#pragma once

#include <cudadebugger.h>

#include <string_view>

#include "core/model/coordinates.h"

namespace warpsight {

// libcuda's Debugger API. There is one for each process, and it serves one target.
class DebuggerApi {
 public:
  // Loads the driver and agrees on a revision. Nothing is said to any target yet.
  DebuggerApi();

  std::uint32_t driver_revision() const { return driver_revision_; }
  std::uint32_t revision() const { return revision_; }

  // After the target has called cudbgApiInit, or, if it is not late, before the target calls cuInit.
  void initialize(bool is_late);

  // Becomes readable when there are events.
  static int wakeup_descriptor();

  CUDBGAPI operator->() const { return table_; }

  // Fails with the driver's own words unless `result` is success.
  void check(CUDBGResult result, std::string_view doing) const;

 private:
  void* symbol(const char* name) const;

  void* library_ = nullptr;
  std::uint32_t driver_revision_ = 0;
  std::uint32_t revision_ = 0;
  CUDBGAPI table_ = nullptr;
};

inline Dim3 to_dim3(CuDim3 value) { return {value.x, value.y, value.z}; }

}  // namespace warpsight
