#pragma once

#include "core/analysis/findings.h"
#include "core/debugger/debuggee.h"

namespace warpsight {

// What the recorder knows of a thread's kernel. For a live program, making one asks its agent.
class HostSide {
 public:
  HostSide(Debuggee& debuggee, const std::optional<Thread>& thread);

  bool is_known() const { return host_ != nullptr; }
  // Null if no recorded launch fits.
  const std::optional<Origin>& origin() const { return origin_; }
  // The one that had the address when the kernel was launched; null if none did.
  const HostState::Tensor* tensor_at(std::uint64_t address) const;
  // "int64[8, 64], made at train.py:14"
  std::string describe(const HostState::Tensor& tensor) const;

 private:
  std::shared_ptr<const HostState> host_;
  std::optional<Origin> origin_;
};

}  // namespace warpsight
