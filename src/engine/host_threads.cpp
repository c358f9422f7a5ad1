#include "engine/host_threads.h"

#include <algorithm>

namespace warpsight {

std::vector<HostThreads> fold_host_threads(const HostState& host) {
  std::vector<HostThreads> folded;
  for (const HostState::Thread& thread : host.threads) {
    HostThreads own{{thread.id}, thread.name, thread.state, {}, {}, thread.is_inferred, host.stack(thread.stack)};
    if (!thread.call.empty()) {
      own.call = thread.call;
      own.call_seconds = static_cast<double>(thread.call_milliseconds) / 1000;
    }
    const auto same = std::ranges::find_if(folded, [&own](const HostThreads& other) {
      return other.state == own.state && other.call == own.call && other.frames == own.frames;
    });
    if (same == folded.end()) {
      folded.push_back(std::move(own));
    } else {
      same->ids.push_back(thread.id);
      same->inferred |= own.inferred;
    }
  }
  if (folded.empty()) return folded;
  std::ranges::stable_sort(folded.begin() + 1, folded.end(), {}, [](const HostThreads& one) {
    return std::pair(!one.call, std::ranges::all_of(one.frames, &HostFrame::library));
  });
  return folded;
}

}  // namespace warpsight
