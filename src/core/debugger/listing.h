#pragma once

#include "core/cubin/disassembler.h"
#include "core/debugger/debuggee.h"

namespace warpsight {

struct ListedCode {
  CodeAddress address{};
  std::string text;
  Frame source;
};

// Disassembles whole functions, and keeps them.
class CodeListings {
 public:
  // The function that holds the address. Fails if none does, or without nvdisasm.
  const std::vector<ListedCode>& around(Debuggee& debuggee, CodeAddress address);

 private:
  Disassembler disassembler_;
  std::map<std::pair<CodeAddress, std::string>, std::vector<ListedCode>> known_;
};

}  // namespace warpsight
