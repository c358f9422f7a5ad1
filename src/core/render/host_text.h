#pragma once

#include <span>

#include "core/analysis/findings.h"
#include "core/render/page.h"
#include "core/render/source_files.h"

// Draws what a report knows from the host: launch sites and threads.
namespace warpsight {

void draw_host_stack(Page& page, const HostStack& stack, SourceFiles& sources, bool is_full);
void draw_origin(Page& page, const Origin& origin, SourceFiles& sources, bool is_full);
void draw_host_profile(Page& page, std::span<const HostPlace> profile, SourceFiles& sources, bool is_full);
void draw_host_threads(Page& page, std::span<const HostThreads> threads, SourceFiles& sources, bool is_full);

}  // namespace warpsight
