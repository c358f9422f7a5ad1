#include <algorithm>
#include <fstream>
#include <list>
#include <map>

#include "base/descriptor.h"
#include "engine/protocol/wire.h"
#include "tape.h"

namespace standin {
namespace {

using namespace warpsight;

struct Player {
  std::string path;
  bool (*has_started)() = nullptr;
  std::list<Take> ahead;
  std::list<Take> events;
  std::map<std::pair<std::string, Bytes>, Take> answers;
  bool is_over = false;

  // Takes in all that was read before the next move.
  void wind_to_next_move() {
    for (; !ahead.empty() && ahead.front().is_ordered == 0; ahead.pop_front()) {
      const Take& take = ahead.front();
      (take.name == "getNextEvent" ? events.emplace_back() : answers[{take.name, take.inputs}]) = take;
    }
  }
};

Player& player() {
  static Player the_player;
  return the_player;
}

CUDBGResult answer_with(const Take& take, const Call& call) {
  for (std::size_t i = 0; i < call.outputs.size(); i++)
    std::fill(std::ranges::copy(take.outputs.at(i), call.outputs[i].begin()).out, call.outputs[i].end(), 0);
  return static_cast<CUDBGResult>(take.result);
}

CUDBGResult miss(const Call& call) {
  std::ofstream(player().path + ".misses", std::ios::app)
      << call.name << " came, and the tape's next move is "
      << (player().ahead.empty() ? "none" : player().ahead.front().name) << '\n';
  return CUDBG_ERROR_INTERNAL;
}

CUDBGResult replay(const Call& call, const std::function<CUDBGResult()>& original) {
  Player& tape = player();
  if (call.name == "requestCleanupOnDetach" && !tape.ahead.empty()) miss(call);
  tape.is_over |= call.name == "requestCleanupOnDetach";
  if (tape.is_over) return original();
  if (call.name == "getNextEvent") {
    const auto event = std::ranges::find(tape.events, call.inputs, &Take::inputs);
    if (!tape.has_started() || event == tape.events.end()) return CUDBG_ERROR_NO_EVENT_AVAILABLE;
    const CUDBGResult result = answer_with(*event, call);
    tape.events.erase(event);
    return result;
  }
  if (!call.is_ordered) {
    const auto known = tape.answers.find({call.name, call.inputs});
    return known != tape.answers.end() ? answer_with(known->second, call) : miss(call);
  }
  if (tape.ahead.empty() || tape.ahead.front().name != call.name || tape.ahead.front().inputs != call.inputs)
    return miss(call);
  const CUDBGResult result = answer_with(tape.ahead.front(), call);
  tape.ahead.pop_front();
  tape.wind_to_next_move();
  return result;
}

}  // namespace

void replay_tape(CUDBGAPI_st& api, const std::string& path, bool (*has_started)()) {
  player().path = path;
  player().has_started = has_started;
  const std::string bytes = read_text(path).value_or("");
  for (ByteReader reader(bytes_in(bytes), "the tape"); !reader.at_end();)
    player().ahead.push_back(wire::get<Take>(reader));
  player().wind_to_next_move();
  tap_calls(api, replay);
}

}  // namespace standin
