#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace warpsight::job {

// "0-40,42-63", whatever the order and with each rank once.
std::string rank_ranges(std::vector<std::uint32_t> ranks);

// "login,node[01-04,07]", as Slurm writes them and `expand_hosts` reads them.
std::string node_ranges(const std::vector<std::string>& nodes);

}  // namespace warpsight::job
