#include "ui/cli/output_file.h"

#include <array>
#include <filesystem>
#include <fstream>

#include "base/failure.h"
#include "core/dump/unpack.h"

namespace warpsight::cli {

void refuse_to_replace_input(const std::string& output, const std::vector<std::string>& inputs) {
  for (const std::string& input : inputs) {
    if (std::error_code missing; std::filesystem::equivalent(output, input, missing))
      fail("{} would be both read and replaced; give the output another name", output);
  }
}

void refuse_to_replace_data(const std::string& output, const std::vector<std::string>& inputs) {
  refuse_to_replace_input(output, inputs);
  if (std::error_code missing; !std::filesystem::is_regular_file(output, missing)) return;
  std::array<char, 64> buffer{};
  const std::string_view start(buffer.data(), std::ifstream(output).read(buffer.data(), buffer.size()).gcount());
  const std::size_t first = start.find_first_not_of("\xef\xbb\xbf \t\r\n");
  const bool is_json = first != std::string_view::npos && start[first] == '{';
  if (is_json || may_be_dump(bytes_in(start))) {
    fail("{} holds {}, which would be lost; give the output another name, or remove that file first", output,
         is_json ? "JSON" : "a dump or other binary data");
  }
}

}  // namespace warpsight::cli
