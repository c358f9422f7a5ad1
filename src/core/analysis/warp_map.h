#pragma once

#include <map>
#include <string>
#include <string_view>

#include "core/model/gpu_state.h"

namespace warpsight {

constexpr char kEmptyMark = '.';
constexpr char kFaultMark = '!';
constexpr char kOtherMark = '+';
constexpr std::string_view kGroupMarks = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

// Groups are numbered through all the kernels of a report.
constexpr char group_mark(std::size_t index) { return index < kGroupMarks.size() ? kGroupMarks[index] : kOtherMark; }

// The group that holds most of each warp's threads.
using WarpGroups = std::map<const Warp*, std::size_t>;

// A mark for each warp slot, with a slash between multiprocessors.
std::string warp_map(const Device& device, const WarpGroups& groups);

}  // namespace warpsight
