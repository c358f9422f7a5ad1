#include "engine/driver/api_trace.h"

#include "base/descriptor.h"
#include "base/log.h"

namespace warpsight {
namespace {

// An older driver's table ends early, so an entry is read only when it is called.
constinit CUDBGAPI real_table = nullptr;

// Numbers only: what a pointer leads to is the program's data.
template <typename Argument>
void describe(std::string& text, Argument argument) {
  if (!text.empty()) text += ", ";
  if constexpr (std::is_integral_v<Argument> || std::is_enum_v<Argument>) {
    const auto number = static_cast<std::uint64_t>(argument);
    text += number < 0x10000 ? std::to_string(number) : std::format("{:#x}", number);
  } else {
    text += "_";
  }
}

void log_call(const char* name, const std::string& arguments, CUDBGResult result, Clock::time_point start) {
  const auto time = std::chrono::duration_cast<std::chrono::microseconds>(Clock::now() - start);
  write_log(LogLevel::kTrace, "{}({}) = {} in {} us", name, arguments, cudbgGetErrorString(result), time.count());
}

template <auto Entry, typename... Arguments>
void install(CUDBGResult (*&entry)(Arguments...), const char* entry_name) {
  static const char* name = nullptr;
  name = entry_name;
  entry = [](Arguments... arguments) {
    std::string text;
    (describe(text, arguments), ...);
    const Clock::time_point start = Clock::now();
    const CUDBGResult result = (real_table->*Entry)(arguments...);
    log_call(name, text, result, start);
    return result;
  };
}

}  // namespace

CUDBGAPI traced(CUDBGAPI real) {
  static CUDBGAPI_st table{};
  real_table = real;
#define DEBUGGER_CALL(name) install<&CUDBGAPI_st::name>(table.name, #name);
#include "debugger_calls.inc"
#undef DEBUGGER_CALL
  static_assert(kDebuggerCallCount * sizeof(void*) == sizeof table, "cmake/debugger_calls.cmake has missed an entry");
  return &table;
}

}  // namespace warpsight
