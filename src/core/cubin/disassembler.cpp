#include "core/cubin/disassembler.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "base/environment.h"
#include "base/failure.h"
#include "base/numbers.h"
#include "base/places.h"
#include "base/subprocess.h"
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
    const auto offset = leading_number<std::uint64_t>(line.substr(2), 16);
    if (offset / kInstructionSize >= instructions.size()) continue;
    instructions[offset / kInstructionSize] =
        Instruction::parse(line.substr(text_start + 2, text_end - text_start - 2));
  }
  return instructions;
}

}  // namespace

std::string find_nvdisasm() {
  if (std::string chosen = environment_variable(kNvdisasmVariable); !chosen.empty()) return chosen;
  const std::string folders =
      environment_variable("PATH") + ":" + environment_variable("CUDA_HOME") + "/bin:/usr/local/cuda/bin";
  for (const std::string_view folder : split(folders, ":")) {
    if (std::string path = std::format("{}/nvdisasm", folder); access(path.c_str(), X_OK) == 0) return path;
  }
  // Users of pip have it in a wheel: in our own environment, in one on the PATH, or in their home.
  const std::string environments =
      std::format("{}:{}:{}/.local/bin", installed_path(".").string(), folders, environment_variable("HOME"));
  for (const std::filesystem::path bin : split(environments, ":")) {
    std::error_code missing;
    for (const std::filesystem::path& python : std::filesystem::directory_iterator(bin / "../lib", missing)) {
      if (!python.filename().string().starts_with("python3")) continue;
      for (const char* packages : {"site-packages", "dist-packages"}) {
        for (const char* wheel : {"nvidia/cu13", "nvidia/cuda_nvdisasm", "triton/backends/nvidia"}) {
          if (const auto path = python / packages / wheel / "bin/nvdisasm"; access(path.c_str(), X_OK) == 0)
            return path;
        }
      }
    }
  }
  fail("nvdisasm was not found; {}", kHowToGetNvdisasm);
}

Instruction Instruction::parse(std::string_view text) {
  Instruction result;
  std::vector<std::string_view> words = split(text, " \t");
  result.text = join(words, " ");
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
      : architecture_(architecture), program_(find_nvdisasm()), input_(memory_file(code)), child_(start()) {}
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;

  ~Run() { child_.kill(); }

  int architecture() const { return architecture_; }

  bool has_ended_by(Deadline deadline) { return child_.wait_until(deadline).has_value(); }

  // nvdisasm opens its input again when it has started. If this comes later than that, it lists the old code.
  void replace_code(ByteView code) { dup3(memory_file(code).get(), input_.get(), O_CLOEXEC); }

  std::vector<Instruction> listing(std::size_t count) {
    if (!has_ended_by(Clock::now() + kTimeout)) fail("{} gave no answer in {} s", program_, kTimeout.count());
    if (!child_.wait().is_success())
      fail("{} could not read this sm_{} code; a newer one may", program_, architecture_);
    return parse_listing(as_text(map_file(output_.get(), "nvdisasm's output").view), count);
  }

 private:
  Subprocess start() const {
    // The "a" variants add instructions and remove none.
    const std::string target = std::format("SM{}{}", architecture_, architecture_ >= 90 ? "a" : "");
    const std::string path =
        std::format("/proc/{}/fd/{}", std::filesystem::read_symlink("/proc/self").string(), input_.get());
    return Subprocess({program_, {program_, "-b", target, path}, {-1, output_.get(), -1}});
  }

  int architecture_;
  std::string program_;
  Descriptor input_;
  Descriptor output_ = memory_file({});
  Subprocess child_;
};

Disassembler::Disassembler() = default;
Disassembler::~Disassembler() = default;

void Disassembler::warm_up(int architecture) {
  constexpr std::array<std::uint64_t, 2> kNop{0x7918, 0x000fc00000000000};
  try {
    if (!warm_ || warm_->has_ended_by(Clock::now())) warm_ = std::make_unique<Run>(bytes_in(kNop), architecture);
  } catch (const Failure&) {
    warm_.reset();  // nvdisasm cannot be started, and the first real listing will say why.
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
