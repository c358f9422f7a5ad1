#pragma once

#include "core/render/source_files.h"
#include "ui/cli/commands.h"

namespace warpsight::cli {

// The values of --source-map.
inline std::vector<SourceFiles::Mapping> source_mappings(const std::vector<std::string>& texts) {
  std::vector<SourceFiles::Mapping> mappings;
  for (const std::string& text : texts) {
    const std::size_t sign = text.find('=');
    if (sign == std::string::npos || sign == 0 || sign + 1 == text.size())
      throw WrongUsage("--source-map: write '" + text + "' as OLD=NEW");
    mappings.push_back({text.substr(0, sign), text.substr(sign + 1)});
  }
  return mappings;
}

}  // namespace warpsight::cli
