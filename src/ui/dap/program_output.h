#pragma once

#include "ui/dap/connection.h"

namespace warpsight::dap {

// Carries one stream of a started program to the editor. It is a terminal, so that lines come as they are printed.
class ProgramOutput {
 public:
  explicit ProgramOutput(const char* category);

  int program_end() const { return program_end_.get(); }
  int our_end() const { return our_end_.get(); }

  // False if there was nothing.
  bool forward(Connection& editor);
  // For a program that runs on without us, whose writes must not begin to fail.
  void discard_from_now_on();

 private:
  const char* category_;
  Descriptor our_end_;
  Descriptor program_end_;
  std::string unfinished_;
};

}  // namespace warpsight::dap
