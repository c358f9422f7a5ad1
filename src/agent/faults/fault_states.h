#pragma once

#include <cstdint>

// The life of a GPU fault, apart from all that it makes the agent do. docs/architecture.md has the diagram.
namespace warpsight::agent {

enum class FaultState : std::uint8_t {
  kClear,
  kReporting,   // The GPU is stopped at the fault, and the report is being made.
  kHeld,        // It stays stopped, for the time that the user chose and for whoever reads it.
  kDelivering,  // The context is being ended, and the engine is leaving.
  kFailed,      // The program has its error, as it would without warpsight.
};

enum class FaultEvent : std::uint8_t { kFault, kReported, kResumed, kHoldOver, kDelivered, kContextGone };

// An event that means nothing in a state leaves it as it is.
constexpr FaultState next_state(FaultState state, FaultEvent event) {
  using enum FaultState;
  switch (event) {
    case FaultEvent::kFault: return state == kClear || state == kFailed ? kReporting : state;
    case FaultEvent::kReported: return state == kReporting ? kHeld : state;
    case FaultEvent::kResumed: return state == kReporting || state == kHeld ? kClear : state;
    case FaultEvent::kHoldOver: return state == kHeld ? kDelivering : state;
    case FaultEvent::kDelivered: return state == kDelivering ? kFailed : state;
    case FaultEvent::kContextGone: return state == kFailed ? kClear : state;
  }
  return state;
}

// All times are in milliseconds.
struct HoldTerms {
  static constexpr std::int64_t kNoLimit = -1;
  // How long a report, or a client that only reads, may keep the program waiting.
  static constexpr std::int64_t kReaderTimeout = 30'000;

  std::int64_t duration = 0;
  bool is_released = false;
  bool is_read = false;
  bool is_debugged = false;

  constexpr bool is_over_at(std::int64_t age) const {
    if (is_released) return true;
    if (is_debugged || duration == kNoLimit) return false;
    return age >= duration + (is_read ? kReaderTimeout : 0);
  }
};

}  // namespace warpsight::agent
