#pragma once

#include <span>

#include "core/debugger/debugger.h"
#include "core/debugger/table.h"

namespace warpsight {

// The CUDA Info pages.
struct View {
  std::string_view name;
  std::string_view description;
  Table (*make)(Debugger& debugger);
};

std::span<const View> views();

// Warp Watch: the expressions in each lane of the focused warp, in the selected frame.
Table watch_warp(Debugger& debugger, const std::vector<expr::Expression>& expressions, char letter = 0);

// Of the focused thread, as they are now.
Table registers_of_focus(Debugger& debugger);

// "load at rows.cu:9", or "load+0x40" without line information.
std::string place_of(const Frame& frame);

}  // namespace warpsight
