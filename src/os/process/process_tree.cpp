#include "os/process/process_tree.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <ranges>
#include <set>
#include <thread>

#include "agent/protocol/environment.h"
#include "base/log.h"
#include "os/process/agent_link.h"
#include "os/process/cuda_use.h"
#include "os/process/machine.h"

namespace warpsight {
namespace {

// What the first pass learns of every process. It reads one file each, which is nearly all of the command's time.
struct Glance {
  pid_t pid = 0;
  std::optional<Libraries> libraries;
  bool has_context_thread = false;
};

std::map<pid_t, Glance> glance_at_all() {
  constexpr std::size_t kProcessesPerThread = 200;
  constexpr std::size_t kMostThreads = 8;
  const std::vector<pid_t> pids = all_pids();
  std::vector<Glance> glances(pids.size());
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t i = 0; (i = next++) < pids.size();) {
      const std::optional<Libraries> libraries = libraries_of(pids[i]);
      glances[i] = {pids[i], libraries, (!libraries || libraries->has_driver) && has_context_thread(pids[i])};
    }
  };
  {
    const auto threads =
        std::min<std::size_t>({std::thread::hardware_concurrency(), kMostThreads, pids.size() / kProcessesPerThread});
    std::vector<std::jthread> helpers;
    while (helpers.size() + 1 < threads) helpers.emplace_back(work);
    work();
  }
  std::map<pid_t, Glance> by_pid;
  for (const Glance& glance : glances) by_pid.emplace_hint(by_pid.end(), glance.pid, glance);
  return by_pid;
}

// In a container NVML may give the host's pids, which mean other processes here.
bool agrees_with_nvml(const Glance& glance) {
  constexpr std::string_view kHostsPids = "pid:[4026531836]";
  if (glance.libraries) return glance.libraries->has_driver;
  return glance.has_context_thread || link_target("/proc/self/ns/pid") == kHostsPids;
}

// The engine, and `ps` itself, load the driver too.
bool is_ours(const Process& process) {
  return process.name == protocol::kEngineProcessName || process.name == "warpsight" || process.pid == getpid() ||
         process.parent == getpid();
}

class Roster {
 public:
  Roster(std::map<pid_t, Glance> glances, std::vector<GpuUser> gpu_users)
      : glances_(std::move(glances)), gpu_users_(std::move(gpu_users)) {
    std::erase_if(gpu_users_, [this](const GpuUser& user) {
      return !glances_.contains(user.pid) || !agrees_with_nvml(glances_.at(user.pid));
    });
  }

  void add_cuda_processes() {
    std::set<pid_t> pids;
    for (const auto& [pid, glance] : glances_) {
      if (glance.has_context_thread || (glance.libraries && glance.libraries->has_driver)) pids.insert(pid);
    }
    for (const GpuUser& user : gpu_users_) pids.insert(user.pid);
    for (const pid_t pid : pids_with_agent_socket()) pids.insert(pid);
    for (const pid_t pid : pids) {
      const std::optional<Process> process = find_process(pid);
      if (process && process->pid == pid && !is_ours(*process)) add(*process);
    }
  }

  void add_launchers() {
    std::vector<std::pair<Process, bool>> users;
    users.reserve(rows_.size());
    for (const auto& [pid, row] : rows_) users.emplace_back(row.process, row.owns_context);
    for (const auto& [process, owns_context] : users) {
      const std::vector<Process> ancestors = ancestors_of(process);
      const auto farthest = std::ranges::find_if(std::views::reverse(ancestors), [this](const Process& ancestor) {
        return has_agent(ancestor.pid) || rows_.contains(ancestor.pid);
      });
      for (const Process& ancestor : std::span(ancestors.begin(), farthest.base())) {
        const bool is_new = !rows_.contains(ancestor.pid);
        ListedProcess& row = add(ancestor);
        row.is_launcher |= is_new || (owns_context && !row.owns_context);
      }
    }
  }

  void add_the_rest() {
    for (const auto& [pid, glance] : glances_) {
      // Only the kernel's own threads have no command line.
      const std::optional<Process> process = find_process(pid);
      if (process && !rows_.contains(pid) && !is_ours(*process) && read_text(proc_path(pid, "cmdline")) != "")
        add(*process).is_bystander = true;
    }
  }

  std::vector<ListedProcess> tree() {
    // Sorting by the path from the root gives the order of a tree.
    std::set<std::vector<pid_t>> paths;
    for (const auto& [pid, row] : rows_) {
      std::vector<pid_t> path{pid};
      for (auto at = rows_.find(row.process.parent); at != rows_.end() && path.size() < rows_.size();
           at = rows_.find(at->second.process.parent)) {
        path.push_back(at->first);
      }
      paths.emplace(path.rbegin(), path.rend());
    }
    std::vector<ListedProcess> ordered;
    for (const std::vector<pid_t>& path : paths)
      ordered.emplace_back(std::move(rows_.at(path.back()))).depth = path.size() - 1;
    return ordered;
  }

 private:
  Glance glance_at(pid_t pid) const { return glances_.contains(pid) ? glances_.at(pid) : Glance(); }
  bool has_agent(pid_t pid) const { return glance_at(pid).libraries.value_or(Libraries()).has_agent; }

  ListedProcess& add(const Process& process) {
    if (const auto known = rows_.find(process.pid); known != rows_.end()) return known->second;
    ListedProcess row{process, diagnose_from_here(process, &gpu_users_), {}};
    if (const auto* status = std::get_if<protocol::Status>(&row.diagnosis)) {
      row.gpus.assign(status->gpus.begin(), status->gpus.begin() + status->gpu_count);
      row.owns_context = status->is_driver_ready != 0;
    }
    const bool has_own_numbers = !row.gpus.empty();
    for (const GpuUser& user : gpu_users_) {
      if (user.pid == process.pid && !has_own_numbers &&
          std::ranges::count(row.gpus, user.gpu.ordinal, &protocol::Gpu::ordinal) == 0)
        row.gpus.push_back(user.gpu);
    }
    row.owns_context |= !row.gpus.empty() || glance_at(process.pid).has_context_thread;
    return rows_.emplace(process.pid, std::move(row)).first->second;
  }

  std::map<pid_t, Glance> glances_;
  std::vector<GpuUser> gpu_users_;
  std::map<pid_t, ListedProcess> rows_;
};

}  // namespace

Diagnosis diagnose_from_here(const Process& process, const std::vector<GpuUser>* gpu_users) {
  Diagnosis diagnosis = diagnose(process, gpu_users);
  const auto* status = std::get_if<protocol::Status>(&diagnosis);
  // An engine that is there already can be joined.
  if (status == nullptr || status->engine_pid != 0) return diagnosis;
  const std::optional<Obstacle> obstacle = machine_obstacle();
  return obstacle ? from_here(*obstacle) : diagnosis;
}

ProcessList list_processes(Listing listing) {
  ProcessList list;
  NvmlQuery nvml;
  std::map<pid_t, Glance> glances = glance_at_all();
  write_log(LogLevel::kDebug, "looked at {} processes", glances.size());
  const std::optional<std::vector<GpuUser>> gpu_users = nvml.answer();
  if (gpu_users) {
    write_log(LogLevel::kDebug, "NVML knows of {} contexts", gpu_users->size());
  } else {
    list.notes.push_back(std::format("NVML did not answer in {} s, so GPU numbers and MPS clients may be missing.",
                                     NvmlQuery::kTimeout.count()));
  }
  Roster roster(std::move(glances), gpu_users.value_or(std::vector<GpuUser>()));
  roster.add_cuda_processes();
  roster.add_launchers();
  if (listing == Listing::kAll) roster.add_the_rest();
  list.processes = roster.tree();
  return list;
}

}  // namespace warpsight
