#pragma once

#include <optional>

#include "os/process/address_space.h"

namespace warpsight {

// The places in a program's glibc that an injection needs.
class CLibrary {
 public:
  // Fails, saying why, if the program has no glibc that the agent can run on.
  explicit CLibrary(AddressSpace& space);

  // Fails if it has none of that name.
  std::uint64_t function(std::string_view name) const;

  // Code that makes the system call rt_sigreturn.
  std::uint64_t signal_return() const { return signal_return_; }

  // From the thread pointer.
  std::optional<std::uint64_t> errno_offset() const { return errno_offset_; }

  // libc, or one of the libraries that were apart from it until glibc 2.34.
  static bool includes(const LoadedObject& object);

 private:
  AddressSpace& space_;
  std::uint64_t signal_return_ = 0;
  std::optional<std::uint64_t> errno_offset_;
};

}  // namespace warpsight
