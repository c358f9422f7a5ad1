#include "core/cubin/disassembler.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <csignal>

#include "base/child_process.h"
#include "base/environment.h"
#include "base/failure.h"
#include "base/text.h"
#include "core/model/coordinates.h"

namespace warpsight {
namespace {

constexpr std::chrono::seconds kTimeout{10};

std::vector<Instruction> parse_listing(std::string_view listing, std::size_t count) {
  std::vector<Instruction> instructions(count);
  for (const std::string_view untrimmed : split(listing, "\n")) {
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

}  // namespace

std::string find_nvdisasm() {
  if (std::string chosen = environment_variable("WARPSIGHT_NVDISASM"); !chosen.empty()) return chosen;
  const std::string folders =
      environment_variable("PATH") + ":" + environment_variable("CUDA_HOME") + "/bin:/usr/local/cuda/bin";
  for (const std::string_view folder : split(folders, ":")) {
    if (std::string path = std::format("{}/nvdisasm", folder); access(path.c_str(), X_OK) == 0) return path;
  }
  fail("nvdisasm was not found; install it from the CUDA toolkit, or set WARPSIGHT_NVDISASM to its path");
}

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

class Disassembler::Run {
 public:
  Run(ByteView code, int architecture)
      : architecture_(architecture), program_(find_nvdisasm()), input_(memory_file(code)) {
    // The "a" variants add instructions and remove none.
    const std::string target = std::format("SM{}{}", architecture, architecture >= 90 ? "a" : "");
    const std::string path =
        std::format("/proc/{}/fd/{}", std::filesystem::read_symlink("/proc/self").string(), input_.get());
    child_ = start_child({program_, {program_, "-b", target, path}, {-1, output_.get(), -1}});
  }
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;

  ~Run() {
    if (status_) return;
    kill(child_, SIGKILL);
    waitpid(child_, nullptr, 0);
  }

  int architecture() const { return architecture_; }

  bool has_ended_by(Deadline deadline) {
    if (!status_) status_ = wait_for_child(child_, deadline);
    return status_.has_value();
  }

  // nvdisasm opens its input again when it has started. If this comes later than that, it lists the old code.
  void replace_code(ByteView code) { dup3(memory_file(code).get(), input_.get(), O_CLOEXEC); }

  std::vector<Instruction> listing(std::size_t count) {
    if (!has_ended_by(Clock::now() + kTimeout)) fail("{} gave no answer in {} s", program_, kTimeout.count());
    if (status_ != 0) fail("{} could not read this sm_{} code; a newer one may", program_, architecture_);
    return parse_listing(as_text(map_file(output_.get(), "nvdisasm's output").view), count);
  }

 private:
  int architecture_;
  std::string program_;
  Descriptor input_;
  Descriptor output_ = memory_file({});
  pid_t child_ = 0;
  std::optional<int> status_;
};

Disassembler::Disassembler() = default;
Disassembler::~Disassembler() = default;

void Disassembler::warm_up(int architecture) {
  constexpr std::array<std::uint64_t, 2> kNop{0x7918, 0x000fc00000000000};
  try {
    if (!warm_ || warm_->has_ended_by(Clock::now())) warm_ = std::make_unique<Run>(bytes_in(kNop), architecture);
  } catch (const Failure&) {
    warm_.reset();  // The real run will say why.
  }
}

std::vector<Instruction> Disassembler::disassemble(ByteView code, int architecture) {
  const std::size_t count = code.size() / kInstructionSize;
  if (const std::unique_ptr<Run> warm = std::move(warm_); warm && warm->architecture() == architecture && count > 1) {
    warm->replace_code(code);
    if (std::vector<Instruction> listing = warm->listing(count); !listing.back().text.empty()) return listing;
  }
  return Run(code, architecture).listing(count);
}

}  // namespace warpsight
