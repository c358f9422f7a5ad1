#pragma once

namespace warpsight::agent {

// Makes one library, and no other, call `replacement` where it calls the libc function `name`. False if it never does.
bool redirect_import(void* library, const char* name, void* replacement);

}  // namespace warpsight::agent
