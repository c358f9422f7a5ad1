#pragma once

#include <fcntl.h>

#include <format>
#include <map>

#include "base/descriptor.h"
#include "core/cubin/cubin.h"
#include "core/model/register.h"

namespace warpsight {

// Each register holds a value that tells it from the others.
struct Machine {
  LaneRegisters lane{std::vector<std::uint32_t>(258), {}};
  LaneRegisters uniform{std::vector<std::uint32_t>(258), {}};

  Machine() {
    for (std::uint32_t number = 0; number < lane.general.size(); number++) {
      lane.general[number] = 4096 * (number + 1);
      uniform.general[number] = 64 * (number + 1);
    }
  }

  RegisterReader registers() const {
    return [this](Register source) { return value_of(source, lane, uniform); };
  }
};

// The code of each kernel in one of the cubins that are built for these tests, by its symbol.
inline std::map<std::string, Bytes> functions_in(std::string_view corpus, int architecture) {
  const std::string path = std::format("{}/{}.sm_{}.cubin", CUBINS, corpus, architecture);
  const SharedBytes file = map_file(Descriptor(open(path.c_str(), O_RDONLY)).get(), path);
  const ElfSections sections(file.view, path);
  constexpr std::string_view kPrefix = ".text.";
  std::map<std::string, Bytes> functions;
  for (std::uint32_t index = 0; index < sections.size(); index++) {
    if (const std::string name(sections.name_of(sections[index])); name.starts_with(kPrefix))
      append(functions[name.substr(kPrefix.size())], sections.content(sections[index]));
  }
  return functions;
}

}  // namespace warpsight
