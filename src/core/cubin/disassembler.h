#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/bytes.h"

namespace warpsight {

// One instruction as nvdisasm spells it, such as "@!P0 LDG.E.64 R2, desc[UR4][R2.64+0x8]".
struct Instruction {
  std::string text;
  std::string guard;                   // "!P0"; empty if it always executes.
  std::string operation;               // "LDG"
  std::vector<std::string> modifiers;  // "E", "64"
  std::vector<std::string> operands;

  static Instruction parse(std::string_view text);
  bool has(std::string_view modifier) const;
};

constexpr const char* kNvdisasmVariable = "WARPSIGHT_NVDISASM";
constexpr const char* kHowToGetNvdisasm =
    "'pip install nvidia-cuda-nvdisasm', install the CUDA toolkit, or 'export WARPSIGHT_NVDISASM=PATH'";

// Fails if there is none. A path that the user chose is not checked.
std::string find_nvdisasm();

// Runs NVIDIA's nvdisasm, which takes a third of a second to start.
class Disassembler {
 public:
  Disassembler();
  ~Disassembler();

  // Starts it before the code is known, unless one is starting already. It never fails.
  void warm_up(int architecture);

  // One entry for each 16 bytes of `code`; branch targets count from its start. Fails, saying why, without nvdisasm.
  std::vector<Instruction> disassemble(ByteView code, int architecture);

 private:
  class Run;
  std::unique_ptr<Run> warm_;
};

}  // namespace warpsight
