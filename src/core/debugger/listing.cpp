#include "core/debugger/listing.h"

#include "base/failure.h"
#include "core/cubin/machine_code.h"

namespace warpsight {

const std::vector<ListedCode>& CodeListings::around(Debuggee& debuggee, CodeAddress address) {
  for (const Device& device : debuggee.target().devices()) {
    const CodePlace place =
        debuggee.code().locate(device.id, device.grids.empty() ? nullptr : &device.grids.front(), address);
    if (!place) continue;
    const Function& function = *place.function;
    std::vector<ListedCode>& listing = known_[{function.start, std::string(function.symbol)}];
    if (!listing.empty()) return listing;
    for (Instruction& instruction :
         disassembler_.disassemble(place.module->cubin().code_of(function), architecture_number(device.arch))) {
      const CodeAddress at = function.start + (listing.size() * kInstructionSize);
      listing.push_back({at, std::move(instruction.text), debuggee.code().frames(device.id, nullptr, at, {}).front()});
    }
    return listing;
  }
  fail("no loaded function holds {:#x}", raw(address));
}

}  // namespace warpsight
