#pragma once

#include "core/analysis/findings.h"

namespace warpsight {

// Fills in the verdict's sentence, file and line. `host` may be null.
void summarise(Verdict& verdict, const HostState* host);

// "warps 0-3 of block (1,0,0)"
std::string who_text(const Party& party);

// "at named barrier 1", "polling global 0x7f00, which holds 0x0"
std::string wait_text(const Party& party);

// For a verdict that was reached without the GPU: adds where the host is to its summary.
void summarise_host(Verdict& verdict, const HostState& host, const std::vector<HostPlace>& profile);

}  // namespace warpsight
