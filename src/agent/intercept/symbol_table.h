#pragma once

#include <span>

#include "agent/intercept/loaded_object.h"

namespace warpsight::agent {

struct SoughtSymbol {
  const char* name;
  Address address = 0;  // 0 unless it was found.
  std::uint64_t size = 0;
};

// For what a library does not export. It reads the library's file, and finds nothing if that is stripped.
void find_symbols(const LoadedObject& library, std::span<SoughtSymbol> symbols);

}  // namespace warpsight::agent
