#include "symbols/disassembler.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <csignal>

#include "base/child_process.h"
#include "base/failure.h"
#include "base/text.h"
#include "model/coordinates.h"

namespace warpsight {
namespace {

constexpr std::chrono::seconds kPatience{10};

std::string find_nvdisasm() {
  const auto variable = [](const char* name) { return std::string(std::getenv(name) ? std::getenv(name) : ""); };
  if (std::string chosen = variable("WARPSIGHT_NVDISASM"); !chosen.empty()) return chosen;
  const std::string folders = variable("PATH") + ":" + variable("CUDA_HOME") + "/bin:/usr/local/cuda/bin";
  for (const std::string_view folder : split(folders, ":")) {
    if (std::string path = std::format("{}/nvdisasm", folder); access(path.c_str(), X_OK) == 0) return path;
  }
  fail("nvdisasm was not found; install it from the CUDA toolkit, or set WARPSIGHT_NVDISASM to its path");
}

SharedBytes run_nvdisasm(ByteView code, int architecture) {
  const std::string program = find_nvdisasm();
  const Descriptor input = memory_file(code);
  const Descriptor output = memory_file({});
  // The "a" variants add instructions and remove none.
  const std::string target = std::format("SM{}{}", architecture, architecture >= 90 ? "a" : "");
  const pid_t child =
      start_child({program, {program, "-b", target, "/proc/self/fd/0"}, {input.get(), output.get(), -1}});
  const std::optional<int> status = wait_for_child(child, Clock::now() + kPatience);
  if (!status) {
    kill(child, SIGKILL);
    waitpid(child, nullptr, 0);
    fail("{} gave no answer in {} s", program, kPatience.count());
  }
  if (*status != 0) fail("{} could not read this sm_{} code; a newer one may", program, architecture);
  return map_file(output.get(), "nvdisasm's output");
}

}  // namespace

Instruction Instruction::parse(std::string_view text) {
  Instruction result;
  std::vector<std::string_view> words = split(text, " \t");
  for (const std::string_view word : words) result.text.append(result.text.empty() ? "" : " ").append(word);
  if (!words.empty() && words.front().starts_with('@')) {
    result.guard = words.front().substr(1);
    words.erase(words.begin());
  }
  if (words.empty()) return result;
  for (const std::string_view part : split(words.front(), ".")) {
    (result.operation.empty() ? result.operation : result.modifiers.emplace_back()) = part;
  }
  const std::string_view rest = text.substr(words.front().data() + words.front().size() - text.data());
  for (const std::string_view operand : split(trimmed(rest), ",")) result.operands.emplace_back(trimmed(operand));
  return result;
}

bool Instruction::has(std::string_view modifier) const { return std::ranges::count(modifiers, modifier) > 0; }

std::vector<Instruction> disassemble(ByteView code, int architecture) {
  const SharedBytes listing = run_nvdisasm(code, architecture);
  std::vector<Instruction> instructions(code.size() / kInstructionSize);
  for (const std::string_view untrimmed : split(as_text(listing.view), "\n")) {
    // "/*00e0*/   STG.E desc[UR4][R2.64], R5 ;"
    const std::string_view line = trimmed(untrimmed);
    const std::size_t text_start = line.find("*/");
    const std::size_t text_end = line.find(';');
    if (!line.starts_with("/*") || text_end == std::string::npos || text_start >= text_end) continue;
    std::uint64_t offset = 0;
    std::from_chars(line.data() + 2, line.data() + line.size(), offset, 16);
    if (offset / kInstructionSize >= instructions.size()) continue;
    instructions[offset / kInstructionSize] =
        Instruction::parse(line.substr(text_start + 2, text_end - text_start - 2));
  }
  return instructions;
}

}  // namespace warpsight
