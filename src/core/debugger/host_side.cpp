#include "core/debugger/host_side.h"

#include "base/text.h"
#include "core/analysis/origins.h"
#include "core/model/host_frames.h"

namespace warpsight {

HostSide::HostSide(Debuggee& debuggee, const std::optional<Thread>& thread) {
  try {
    host_ = debuggee.target().host();
    if (host_ && !host_->launches.empty() && thread && thread->grid() != nullptr)
      origin_ = find_origin(*host_, marks_of(debuggee.target(), debuggee.code(), *thread->device, *thread->grid()));
  } catch (const Failure&) {
    host_.reset();  // The GPU's side of an answer stands without it, and 'report' says what is wrong.
  }
}

const HostState::Tensor* HostSide::tensor_at(std::uint64_t address) const {
  return host_ ? host_->tensor_at(address, origin_ ? origin_->sites.front().serial : ~std::uint64_t{0}) : nullptr;
}

std::string HostSide::describe(const HostState::Tensor& tensor) const {
  const std::string form = tensor.form.shape ? std::format("{}[{}]", tensor.form.type, join(*tensor.form.shape, ", "))
                                             : "a tensor of " + size_text(tensor.size);
  return std::format("{}, made at {}", form, host_place(host_->stack(tensor.stack)));
}

}  // namespace warpsight
