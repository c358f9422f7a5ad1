#pragma once

#include <functional>
#include <string>

namespace warpsight::syncing {

// The far half of a sync: reads the sender's messages from `input`, and answers on `answers`.
void receive_folders(const std::string& destination, int input, int answers,
                     const std::function<void()>& before_waiting);

}  // namespace warpsight::syncing
