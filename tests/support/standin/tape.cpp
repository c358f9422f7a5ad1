#include "tape.h"

#include <utility>

namespace standin {
namespace {

using namespace warpsight;

CUDBGAPI_st originals;
Handler the_handler;

enum class Order : bool { kAny, kFixed };

// A call's first pointer has as many elements as argument `CountAt` says. Any other has one.
template <auto Member, Order When, int CountAt>
struct Tap;

template <typename... Arguments, CUDBGResult (*CUDBGAPI_st::*Member)(Arguments...), Order When, int CountAt>
struct Tap<Member, When, CountAt> {
  static inline const char* name;

  static CUDBGResult call(Arguments... arguments) {
    Call made{name, When == Order::kFixed, {}, {}};
    [[maybe_unused]] std::size_t count = 1;
    if constexpr (CountAt >= 0) count = std::get<CountAt>(std::tie(arguments...));
    [[maybe_unused]] const auto add = [&]<typename T>(T argument) {
      using Target = std::remove_pointer_t<T>;
      using Element = std::conditional_t<std::is_void_v<Target>, char, Target>;
      if constexpr (!std::is_pointer_v<T>) {
        append(made.inputs, bytes_of(argument));
      } else if constexpr (std::is_const_v<Target>) {
        append(made.inputs,
               {reinterpret_cast<const std::uint8_t*>(argument), std::exchange(count, 1) * sizeof(Element)});
      } else {
        made.outputs.emplace_back(reinterpret_cast<std::uint8_t*>(argument), std::exchange(count, 1) * sizeof(Element));
      }
    };
    (add(arguments), ...);
    return the_handler(made, [&] { return (originals.*Member)(arguments...); });
  }

  static void install(CUDBGAPI_st& api, const char* called) {
    name = called;
    originals.*Member = std::exchange(api.*Member, call);
  }
};

}  // namespace

void tap_calls(CUDBGAPI_st& api, Handler handler) {
  the_handler = handler;
#define READ(name, count_at) Tap<&CUDBGAPI_st::name, Order::kAny, count_at>::install(api, #name);
#define MOVE(name, count_at) Tap<&CUDBGAPI_st::name, Order::kFixed, count_at>::install(api, #name);
  READ(getNextEvent, -1)
  READ(getDeviceName, 2)
  READ(getDeviceType, 2)
  READ(getSmType, 2)
  READ(getNumSMs, -1)
  READ(getNumWarps, -1)
  READ(getNumRegisters, -1)
  READ(getNumPredicates, -1)
  READ(getNumUniformRegisters, -1)
  READ(getNumUniformPredicates, -1)
  READ(getDeviceInfoSizes, -1)
  READ(getGridInfo, -1)
  READ(readSmException, -1)
  READ(readWarpState127, -1)
  READ(readWarpResources, -1)
  READ(getElfImageByHandle, 4)
  READ(getConstBankAddress, -1)
  READ(readAllVirtualReturnAddresses, 5)
  READ(readRegisterRange60, 5)
  READ(readPredicates, 4)
  READ(readUniformRegisterRange, 4)
  READ(readUniformPredicates, 3)
  READ(readGlobalMemory, 2)
  READ(readGenericMemory, 6)
  READ(readSharedMemory, 5)
  READ(readLocalMemory, 6)
  MOVE(acknowledgeSyncEvents, -1)
  MOVE(suspendDevice, -1)
  MOVE(resumeDevice, -1)
  MOVE(getDeviceInfo, 3)
  MOVE(setBreakpoint, -1)
  MOVE(unsetBreakpoint, -1)
  MOVE(singleStepWarp, -1)
  MOVE(resumeWarpsUntilPC60, -1)
  MOVE(writeGlobalMemory, 2)
  MOVE(writeGenericMemory, 6)
  MOVE(writeSharedMemory, 5)
  MOVE(writeLocalMemory, 6)
  MOVE(writeParamMemory, 5)
  MOVE(writeRegister, -1)
  MOVE(writePredicates, 4)
  MOVE(writeUniformRegister, -1)
  MOVE(writeUniformPredicates, 3)
  MOVE(requestCleanupOnDetach, -1)
#undef READ
#undef MOVE
}

}  // namespace standin
