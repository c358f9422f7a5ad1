#include "core/analysis/host_threads.h"

#include <algorithm>
#include <map>
#include <span>
#include "core/model/host_frames.h"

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

std::vector<HostPlace> profile_host(const HostState& host) {
  if (host.samples.empty() || host.threads.empty()) return {};
  const std::int32_t main_thread = host.threads.front().id;
  // The last moment counts too, or a thread that has just moved would seem always to have been there.
  std::vector<std::span<const HostState::Thread>> samples(host.samples.begin(), host.samples.end());
  samples.emplace_back(host.threads);
  std::map<std::pair<std::int32_t, std::string>, std::vector<const HostState::Thread*>> seen;
  std::map<std::int32_t, std::uint32_t> samples_at_work;
  for (const std::span<const HostState::Thread> sample : samples) {
    for (const HostState::Thread& thread : sample) {
      const HostStack stack = host.stack(thread.stack);
      if (thread.id != main_thread && std::ranges::all_of(stack, &HostFrame::library)) continue;
      seen[{thread.id, host_place(stack)}].push_back(&thread);
      samples_at_work[thread.id] += thread.state != ThreadState::kBlocked ? 1 : 0;
    }
  }
  std::vector<HostPlace> places;
  for (const auto& [key, threads] : seen) {
    if (key.first != main_thread && samples_at_work[key.first] == 0) continue;
    // NOLINTNEXTLINE(modernize-type-traits): it misreads the capture of a structured binding.
    const auto how_common = [&threads](const HostState::Thread* one) {
      return std::ranges::count_if(threads, [one](const HostState::Thread* other) {
        return other->state == one->state && other->call == one->call;
      });
    };
    const HostState::Thread& typical = **std::ranges::max_element(threads, {}, how_common);
    places.push_back({typical.id, static_cast<std::uint32_t>(threads.size()),
                      static_cast<std::uint32_t>(samples.size()), typical.state,
                      typical.call.empty() ? std::nullopt : std::optional(typical.call), host.stack(typical.stack)});
  }
  std::ranges::stable_sort(places, std::greater(), [&](const HostPlace& place) {
    return std::tuple(samples_at_work[place.thread], place.thread == main_thread, place.thread, place.samples);
  });
  return places;
}

}  // namespace warpsight
