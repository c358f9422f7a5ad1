#pragma once

#include <span>

#include "core/analysis/findings.h"
#include "core/render/page.h"
#include "core/render/source_files.h"

// Draws what a report knows from the host: launch sites, owners of memory, and threads.
namespace warpsight {

// "16 bytes past the end of the 4.0 KiB block allocated at rows.cu:31"
std::string memory_text(const MemoryNote& note);

void draw_host_stack(Page& page, const HostStack& stack, SourceFiles& sources, bool is_full);
void draw_origin(Page& page, const Origin& origin, SourceFiles& sources, bool is_full);
void draw_host_profile(Page& page, std::span<const HostPlace> profile, SourceFiles& sources, bool is_full);
void draw_host_threads(Page& page, std::span<const HostThreads> threads, SourceFiles& sources, bool is_full);

}  // namespace warpsight
