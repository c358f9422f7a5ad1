#pragma once

#include <utility>

#include "agent/protocol/tally.h"
#include "agent/recorder/kernels.h"

// What the checks know of a kernel, from its name and the layout of its arguments.
namespace warpsight::agent {

// Bits.
constexpr std::uint8_t kMakesMasks = 1;  // It may write -infinity on purpose.
constexpr std::uint8_t kIsLossScaler = 2;
constexpr std::uint8_t kIsCollective = 4;  // It may write memory that its arguments do not show.
// One of PyTorch's, whose first pointer is its output. If that is a new tensor, it writes to no old one.
constexpr std::uint8_t kIsElementwise = 8;
// Of one launch: it may be given memory that is not scanned, such as a library's workspace.
constexpr std::uint8_t kHasUnscannedMemory = 16;

struct KernelFacts {
  struct Parameter {
    ParameterPlace place;
    protocol::FloatType pointee;
  };

  bool knows_parameters;
  std::uint8_t traits;
  std::uint8_t count;
  std::array<Parameter, 64> parameters;
};

// A launch's arguments, which are the program's until the launch is made.
class LaunchArguments {
 public:
  // `extra` is the driver's other way to pass them.
  LaunchArguments(const KernelRequest& request, Address extra);

  const KernelFacts& facts() const { return facts_; }
  bool are_readable() const {
    return facts_.knows_parameters && (each_ != nullptr || packed_ != 0 || facts_.count == 0);
  }

  // Calls `visit` with each argument's index, and each of its words that could be a pointer.
  template <typename Visit>
  void for_each_pointer(Visit visit) const {
    for (std::int16_t index = 0; std::cmp_less(index, facts_.count); index++) {
      const ParameterPlace place = facts_.parameters[index].place;
      const Address bytes = each_ != nullptr ? address_of(each_[index]) : packed_ + place.offset;
      for (std::size_t at = 0; at + sizeof(Address) <= place.size; at += sizeof(Address)) {
        if (const Address word = load(OwnMemory(), bytes + at); protocol::could_be_pointer(word)) visit(index, word);
      }
    }
  }

 private:
  KernelFacts facts_;
  const void* const* each_;
  Address packed_ = 0;
};

}  // namespace warpsight::agent
