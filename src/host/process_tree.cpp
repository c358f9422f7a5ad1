#include "host/process_tree.h"

#include <unistd.h>

#include <algorithm>
#include <map>
#include <set>

#include "host/agent_link.h"
#include "protocol/environment.h"

namespace warpsight {
namespace {

using Processes = std::map<pid_t, Process>;

// Nearest first. Pids can be reused while we read, so the walk is bounded.
std::vector<pid_t> ancestors_of(pid_t pid, const Processes& all) {
  std::vector<pid_t> ancestors;
  for (auto at = all.find(all.at(pid).parent); at != all.end() && ancestors.size() < all.size();
       at = all.find(at->second.parent)) {
    ancestors.push_back(at->first);
  }
  return ancestors;
}

}  // namespace

std::vector<ListedProcess> list_cuda_processes() {
  const std::vector<pid_t> with_socket = pids_with_agent_socket();
  Processes all;
  std::set<pid_t> uses_cuda;
  std::set<pid_t> has_agent;
  for (Process& process : all_processes()) {
    const Libraries libraries = libraries_of(process.pid).value_or(Libraries{});
    const bool is_ours = process.name == protocol::kEngineProcessName;
    if (!is_ours && (libraries.has_driver || std::ranges::count(with_socket, process.pid) > 0))
      uses_cuda.insert(process.pid);
    if (libraries.has_agent) has_agent.insert(process.pid);
    all[process.pid] = std::move(process);
  }

  std::set<pid_t> listed = uses_cuda;
  for (const pid_t pid : uses_cuda) {
    std::ranges::copy_if(ancestors_of(pid, all), std::inserter(listed, listed.end()),
                         [&](pid_t one) { return has_agent.contains(one); });
  }

  // Sorting by the path from the root gives the order of a tree.
  std::set<std::vector<pid_t>> paths;
  for (const pid_t pid : listed) {
    std::vector<pid_t> path = ancestors_of(pid, all);
    std::erase_if(path, [&](pid_t one) { return !listed.contains(one); });
    std::ranges::reverse(path);
    path.push_back(pid);
    paths.insert(std::move(path));
  }
  std::vector<ListedProcess> tree;
  for (const std::vector<pid_t>& path : paths) {
    const Process& process = all.at(path.back());
    tree.push_back({process, diagnose(process), path.size() - 1, !uses_cuda.contains(process.pid)});
  }
  return tree;
}

}  // namespace warpsight
