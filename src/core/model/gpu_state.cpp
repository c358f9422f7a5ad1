#include "core/model/gpu_state.h"

#include <algorithm>

namespace warpsight {

const Grid* Device::grid(GridId grid_id) const {
  const auto found = std::ranges::find(grids, grid_id, &Grid::id);
  return found == grids.end() ? nullptr : &*found;
}

bool Device::has_fault() const { return !sm_exceptions.empty() || std::ranges::any_of(warps, &Warp::has_fault); }

const Warp* Device::warp(WarpRef ref) const {
  const auto found = std::ranges::lower_bound(warps, ref, {}, &Warp::ref);
  return found != warps.end() && found->ref == ref ? &*found : nullptr;
}

}  // namespace warpsight
