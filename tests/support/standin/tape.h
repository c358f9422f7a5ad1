#pragma once

#include <cudadebugger.h>

#include <functional>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "base/bytes.h"

namespace standin {

// One call of the Debugger API. The same description serves to record it on a GPU, and to replay it without one.
struct Call {
  std::string name;
  bool is_ordered = false;  // It changes the GPU, so it must come when it came then. A read may come at any time.
  warpsight::Bytes inputs;
  std::vector<std::span<std::uint8_t>> outputs;
};

// What a tape holds of a call. Outputs lose the zeros at their end.
struct Take {
  std::string name;
  std::uint32_t is_ordered = 0;
  warpsight::Bytes inputs;
  std::uint32_t result = 0;
  std::vector<warpsight::Bytes> outputs;
};

auto fields(auto& take)
  requires std::same_as<std::remove_cvref_t<decltype(take)>, Take>
{
  return std::tie(take.name, take.is_ordered, take.inputs, take.result, take.outputs);
}

using Handler = CUDBGResult (*)(const Call& call, const std::function<CUDBGResult()>& original);

// Routes every call that looks at or moves the GPU through `handler`.
void tap_calls(CUDBGAPI_st& api, Handler handler);

// Makes the table answer from a tape, once `has_started()`. A call that is not on it fails, and is noted in
// PATH.misses.
void replay_tape(CUDBGAPI_st& api, const std::string& path, bool (*has_started)());

}  // namespace standin
