// Preloaded into warpsight on a real GPU, it writes the driver's replies to $WARPSIGHT_RECORD_TAPE until the detach.
#include <dlfcn.h>

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <map>
#include <utility>

#include "engine/protocol/wire.h"
#include "tape.h"

namespace {

using namespace warpsight;

decltype(&cudbgGetAPI) real_get_api;

CUDBGResult record(const standin::Call& call, const std::function<CUDBGResult()>& original) {
  static std::ofstream tape(std::getenv("WARPSIGHT_RECORD_TAPE"), std::ios::binary);
  static std::map<std::pair<std::string, Bytes>, Bytes> last_answers;
  if (call.name == "requestCleanupOnDetach") tape.close();
  for (const auto output : call.outputs) std::ranges::fill(output, 0);
  const CUDBGResult result = original();
  standin::Take take{call.name, call.is_ordered ? 1U : 0U, call.inputs, result, {}};
  for (auto output : call.outputs) {
    while (!output.empty() && output.back() == 0) output = output.first(output.size() - 1);
    take.outputs.emplace_back(output.begin(), output.end());
  }
  const Bytes bytes = wire::pack(take);
  const bool is_news = call.name == "getNextEvent"
                           ? result == CUDBG_SUCCESS && !take.outputs.front().empty()
                           : call.is_ordered || std::exchange(last_answers[{call.name, call.inputs}], bytes) != bytes;
  if (is_news) tape << as_text(bytes) << std::flush;
  return result;
}

CUDBGResult get_api(std::uint32_t major, std::uint32_t minor, std::uint32_t revision, CUDBGAPI* api) {
  static CUDBGAPI_st table{};
  const CUDBGResult result = real_get_api(major, minor, revision, api);
  if (result != CUDBG_SUCCESS) return result;
  std::memcpy(&table, *api,
              offsetof(CUDBGAPI_st, readWarpResources) + sizeof table.readWarpResources);  // All that we call.
  standin::tap_calls(table, record);
  *api = &table;
  return result;
}

}  // namespace

extern "C" [[gnu::visibility("default")]] void* dlsym(void* handle, const char* name) {
  void* found = reinterpret_cast<decltype(&dlsym)>(dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5"))(handle, name);
  if (std::strcmp(name, "cudbgGetAPI") != 0 || real_get_api != nullptr) return found;
  real_get_api = reinterpret_cast<decltype(&cudbgGetAPI)>(found);
  return reinterpret_cast<void*>(get_api);
}
