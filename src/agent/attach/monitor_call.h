#pragma once

namespace warpsight::agent {

// Has the user's monitor, or root's, look at this process again. It says nothing, never waits, and may reach nobody.
void call_monitor();

}  // namespace warpsight::agent
