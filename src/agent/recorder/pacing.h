#pragma once

#include "agent/intercept/driver_call.h"

// A thread that the driver blocks on a full launch queue keeps every debugger out. So the agent makes it wait just
// before the queue is full, where it holds nothing.
namespace warpsight::agent {

void choose_pacing();

// How much load a stream may have outstanding.
std::uint64_t queue_limit();

// A stream may have less outstanding while the program is being read.
enum class Room : std::uint8_t { kEnough, kAfterReading, kNone };
Room room_for(std::uint64_t outstanding);

// What a launch takes of the queue.
std::uint32_t load_of_kernel(std::uint32_t argument_bytes);

// Only an event that keeps time takes a place in the queue.
void note_event(Address event, unsigned flags);
bool is_timed_event(Address event);

// One turn of the wait. False when it is time to let the thread into the driver after all.
bool keep_pacing(const DriverCall& call, std::uint32_t turn, Room room);

// Waits until `find_room()` is enough; false if it gave up.
template <typename Find>
bool pace(const DriverCall& call, Find find_room) {
  bool is_patient = true;
  for (std::uint32_t turn = 0; is_patient; turn++) {
    const Room room = find_room();
    if (room == Room::kEnough) break;
    is_patient = keep_pacing(call, turn, room);
  }
  if (call.thread() != nullptr) call.thread()->is_paced = false;
  return is_patient;
}

}  // namespace warpsight::agent
