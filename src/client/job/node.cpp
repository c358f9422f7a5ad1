#include "client/job/node.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/environment.h"
#include "base/failure.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/places.h"
#include "client/job/activity.h"
#include "client/job/node_answer.h"
#include "client/reports/snapshot_folder.h"
#include "core/report/json.h"
#include "os/process/agent_link.h"
#include "os/process/process.h"

namespace warpsight::job {
namespace {

constexpr std::size_t kMostRanksAtOnce = 64;

bool waits_for_debugger(pid_t pid) {
  try {
    const auto reply = find_process(pid).value_or(Process()).is_stopped()
                           ? std::nullopt
                           : ask_agent(pid, protocol::Operation::kStatus);
    return reply && reply->status.is_waiting_for_debugger != 0;
  } catch (const Failure&) {
    return false;  // The rank's own report will say what is wrong with it.
  }
}

void take_rank(Merger& ranks, const Rank& found, const std::string& output, const std::string& trouble) {
  try {
    const Report report = report_from_json(output);
    Rank member = rank_of_report(report, ranks.ledgers);
    if (!report.faults.empty()) member.faulted_at = saved_fault_time(found.pid.value_or(0));
    ranks.add(signature_of(report), {member}, output);
  } catch (const Failure&) {
    ranks.unread.push_back({found, trouble});
  }
}

// A process for each rank, so that one that stalls or crashes costs no other.
Merger read_ranks(const std::vector<Rank>& found, const NodeRequest& request) {
  const Deadline deadline = Clock::now() + request.timeout * 4 / 5;
  Merger ranks;
  SubprocessPool pool;
  for (const Rank& member : found) {
    const pid_t pid = member.pid.value_or(0);
    if (waits_for_debugger(pid)) {
      ranks.unread.push_back({member, std::format("it waits for a debugger; 'warpsight release {}' lets it go", pid)});
      continue;
    }
    const auto turns = static_cast<int>((found.size() + kMostRanksAtOnce - 1) / kMostRanksAtOnce);
    const auto time_limit = std::chrono::ceil<Milliseconds>(deadline - Clock::now()) / turns;
    // The rest is for the host's stacks, which are all there is when an attach stalls.
    const Milliseconds attach_timeout = std::max(time_limit * 2 / 3, Milliseconds(1));
    Command command{own_executable(),
                    "report",
                    std::to_string(pid),
                    "--json",
                    std::format("--looks={}", request.looks),
                    std::format("--timeout={}ms", attach_timeout.count())};
    if (request.gpu) command.push_back("--gpu=" + *request.gpu);
    pool.add(command, whole_output(time_limit, std::bind_front(take_rank, std::ref(ranks), member)));
  }
  pool.run(kMostRanksAtOnce);
  return ranks;
}

Merger ranks_of_node(const NodeRequest& request, const std::string& node) {
  Merger ranks;
  try {
    ranks.listed = find_local_ranks(request.choice);
    if (request.only_lists) return ranks;
    std::vector<const Rank*> members;
    std::ranges::transform(ranks.listed, std::back_inserter(members), [](const Rank& one) { return &one; });
    require_one_job(members);
    return read_ranks(ranks.listed, request);
  } catch (const Failure& failure) {
    ranks.listed.clear();
    ranks.unread.push_back(unread_node(node, failure.what()));
    return ranks;
  }
}

void send_line(const std::string& line) { write_all(STDOUT_FILENO, bytes_in(line), "the answer"); }

}  // namespace

Command NodeRequest::arguments() const {
  Command words{"job-node", std::format("--timeout={}ms", timeout.count()), std::format("--looks={}", looks)};
  if (gpu) words.push_back("--gpu=" + *gpu);
  if (choice.job) words.push_back("--job=" + *choice.job);
  if (choice.launcher) words.push_back(std::format("--launcher={}", *choice.launcher));
  if (only_lists) words.emplace_back("--list");
  if (is_slurm_step) words.emplace_back("--slurm-step");
  return words;
}

void answer_as_node(NodeRequest request) {
  std::signal(SIGPIPE, SIG_IGN);
  const std::string tag = new_answer_tag();
  const std::string node = request.is_slurm_step ? environment_variable("SLURMD_NODENAME") : host_name();
  send_line(greeting_line(tag, node));
  if (request.is_slurm_step) {
    const std::optional<std::string> left = read_line(STDIN_FILENO, Clock::now() + request.timeout);
    if (!left) return;
    request.timeout = Milliseconds(leading_number<std::int32_t>(*left));
  }
  // When a job step ends, Slurm kills what is left of it, and an engine's death can crash its target. So the engines
  // become our children, and we outlast them, even if nobody listens any more.
  prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0);
  const Merger ranks = ranks_of_node(request, node);
  try {
    for (const std::string& line : answer_lines(tag, ranks)) send_line(line);
  } catch (const Failure& failure) {
    write_log(LogLevel::kError, "{}", failure.what());
  }
  const Descriptor nothing = memory_file({});
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) dup2(nothing.get(), stream);
  while (wait(nullptr) > 0) continue;
}

}  // namespace warpsight::job
