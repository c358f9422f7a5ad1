#pragma once

// The facts of the host's instruction set and its ABI that the agent relies on. Both folders define the same names.
#ifdef __aarch64__
#include "agent/arch/aarch64/processor.h"
#else
#include "agent/arch/x86_64/processor.h"
#endif
