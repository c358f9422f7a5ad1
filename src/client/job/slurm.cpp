#include "client/job/slurm.h"

#include <unistd.h>

#include <memory>
#include <ranges>
#include <set>

#include <regex>
#include "base/failure.h"
#include "base/numbers.h"
#include "base/places.h"
#include "base/text.h"
#include "client/job/host_list.h"
#include "client/job/node_answer.h"
#include "client/job/ranges.h"
#include "os/process/process_environment.h"

namespace warpsight::job {
namespace {

// Inside a job, or in a user's profile, Slurm's variables act as options: task counts, labels, filters, output files.
void forget_slurm_options() {
  const auto environment = ProcessEnvironment::at_start(getpid());
  for (const std::string& entry : environment.entries()) {
    const std::string name = entry.substr(0, entry.find('='));
    const bool finds_cluster = name.starts_with("SLURM_CONF") || name == "SLURM_JWT" || name == "SLURM_CLUSTERS";
    if (!finds_cluster && (name.starts_with("SLURM_") || name.starts_with("SRUN_") || name.starts_with("SQUEUE_")))
      unsetenv(name.c_str());
  }
}

// If one node of a step cannot be launched, srun kills the step on all, and an engine's death can crash its target. So
// nodes first greet, and attach only when all of their step have. Otherwise the step is given up: those that greeted
// get a new one together, and each of the others one of its own.
class Steps {
 public:
  Steps(const SlurmJob& job, NodeRequest request, std::string program, Merger& ranks)
      : job_(job), request_(std::move(request)), program_(std::move(program)), ranks_(ranks) {}

  void run(const std::vector<std::vector<std::string>>& parts, std::size_t most_at_once) {
    for (const std::vector<std::string>& nodes : parts) add(nodes);
    pool_.run(most_at_once);
  }

 private:
  struct Step {
    std::vector<std::string> nodes;
    AnswerReader reader;
    Deadline next_greeting;
    bool has_begun = false;
  };

  void add(const std::vector<std::string>& nodes) {
    Command command = job_.step_on(nodes);
    command.insert(command.end(), {"--chdir=/", program_});
    std::ranges::copy(request_.arguments(), std::back_inserter(command));
    const auto step = std::make_shared<Step>(nodes, AnswerReader(ranks_), Clock::now() + request_.timeout / 3);
    pool_.add(command, [this, step](PipedProcess& child) { return attend(*step, child); });
  }

  bool attend(Step& step, PipedProcess& child) {
    const std::size_t greeted = step.reader.nodes().size();
    step.reader.take(child.take_output());
    if (step.reader.nodes().size() > greeted) step.next_greeting = Clock::now() + greeting_timeout_;
    if (step.reader.done_count() == step.nodes.size()) return true;
    const auto left = std::chrono::floor<Milliseconds>(deadline_ - Clock::now());
    if (!step.has_begun && step.reader.nodes().size() == step.nodes.size() && left.count() > 0) {
      child.finish_input(std::format("{}\n", left.count()));
      step.has_begun = true;
    }
    const bool may_split = !step.has_begun && step.nodes.size() > 1 && left.count() > 0;
    if (!child.has_ended() && left.count() > 0 && !(may_split && Clock::now() >= step.next_greeting)) return false;
    if (!step.has_begun) child.terminate();
    if (may_split) {
      split_up(step);
    } else {
      give_up(step, child.has_ended() ? child.complaint() : "there was no answer in " + seconds_text(request_.timeout));
    }
    return true;
  }

  void split_up(const Step& step) {
    std::set<std::string> greeted;
    for (const AnswerReader::Node& node : std::views::values(step.reader.nodes())) greeted.insert(node.name);
    std::vector<std::string> together;
    std::vector<std::string> silent;
    for (const std::string& node : step.nodes) (greeted.contains(node) ? together : silent).push_back(node);
    if (!together.empty()) add(together);
    for (const std::string& node : silent) add({node});
  }

  void give_up(const Step& step, const std::string& reason) {
    std::set<std::string> silent(step.nodes.begin(), step.nodes.end());
    for (const AnswerReader::Node& node : std::views::values(step.reader.nodes())) {
      if (node.is_done) silent.erase(node.name);
    }
    for (const std::string& node : silent) ranks_.unread.push_back(unread_node(node, reason));
  }

  const SlurmJob& job_;
  NodeRequest request_;
  std::string program_;
  Merger& ranks_;
  SubprocessPool pool_;
  Deadline deadline_ = Clock::now() + request_.timeout;
  Milliseconds greeting_timeout_ = request_.timeout / 10;
};

// scontrol prints NAME=VALUE words.
std::optional<std::string> field_in(std::string_view line, std::string_view name) {
  for (const std::string_view word : split(line, " ")) {
    if (word.starts_with(name) && word.substr(name.size()).starts_with('='))
      return std::string(word.substr(name.size() + 1));
  }
  return std::nullopt;
}

// "gpu:a100:2(IDX:0-1),gpu:h100:1(IDX:2)" has 3.
std::uint32_t gpus_in(const std::string& resources) {
  static const std::regex kGpus(R"((?:^|,)gpu(?::[^:,(]+)?:(\d+)(?=\(|,|$))");
  std::uint32_t count = 0;
  for (std::sregex_iterator match(resources.begin(), resources.end(), kGpus), end; match != end; ++match)
    count += leading_number<std::uint32_t>(match->str(1));
  return count;
}

std::string details_of(const std::string& job, Milliseconds time_limit) try {
  return output_of({"scontrol", "--details", "--oneliner", "show", "job", job}, time_limit);
} catch (const Failure& failure) {
  fail("Slurm says nothing of job {} ({}); if it has ended, give the folder of its snapshots", job, failure.what());
}

}  // namespace

SlurmJob::Part SlurmJob::part_in(std::string_view line) {
  Part part{field_in(line, "HetJobOffset"), {}};
  for (const std::string& node : expand_hosts(field_in(line, "NodeList").value_or(""))) part.gpus_by_node[node] = 0;
  std::string_view nodes;
  for (const std::string_view word : split(line, " ")) {
    if (word.starts_with("Nodes=")) nodes = word.substr(word.find('=') + 1);
    if (word.starts_with("TresPer") && !word.starts_with("TresPerNode") && contains_any(word, {"gpu"}))
      part.has_gpus_by_node = false;
    if (!word.starts_with("GRES=") || nodes.empty()) continue;
    const std::uint32_t gpus = gpus_in(std::string(word.substr(word.find('=') + 1)));
    for (const std::string& node : expand_hosts(nodes)) part.gpus_by_node[node] = gpus;
  }
  return part;
}

SlurmJob::SlurmJob(const std::string& id, Milliseconds time_limit) {
  if (id.empty() || id.find_first_not_of("0123456789._+") != std::string::npos)
    fail("'{}' is not the id of a Slurm job; 'squeue --me' lists yours", id);
  forget_slurm_options();
  const std::string job = id.substr(0, id.find('.'));
  std::string listing = details_of(job.substr(0, job.find('+')), time_limit);
  const std::optional<std::string> leader = field_in(listing, "HetJobId");
  if (leader && leader != field_in(listing, "JobId")) listing = details_of(*leader, time_limit);
  for (const std::string_view line : split(listing, "\n")) {
    if (!line.starts_with("JobId=")) continue;
    if (!leader && !parts_.empty()) fail("job {} is an array; give the id of one element, as squeue shows it", job);
    if (const std::string state = field_in(line, "JobState").value_or("unknown"); state != "RUNNING")
      fail("job {} is not running: it is {}; if it has ended, give the folder of its snapshots", job, state);
    parts_.push_back(part_in(line));
  }
  if (parts_.empty()) fail("Slurm says nothing of job {}; if it has ended, give the folder of its snapshots", job);
  id_ = leader.value_or(field_in(listing, "JobId").value_or(job)) + id.substr(job.size());
}

std::string SlurmJob::step_of_srun(pid_t pid, Milliseconds time_limit) {
  forget_slurm_options();
  const std::string host = host_name();
  const std::string listing = output_of({"scontrol", "--oneliner", "show", "step"}, time_limit);
  for (const std::string_view line : split(listing, "\n")) {
    const std::vector<std::string_view> words = split(line, " =");
    const auto field = std::ranges::find(words, "SrunHost:Pid");
    if (words.end() - field > 1 && field[1].ends_with(std::format(":{}", pid)) &&
        field[1].substr(0, field[1].find_first_of(".:")) == host.substr(0, host.find('.')))
      return std::string(words[1]);
  }
  fail("Slurm knows no step that srun {} has started; give the job's id with --slurm", pid);
}

void SlurmJob::ask(NodeRequest request, const std::string& program, std::size_t most_at_once, Merger& ranks) const {
  request.is_slurm_step = true;
  if (!request.choice.job) request.choice.job = id_;
  std::vector<std::vector<std::string>> parts;
  std::set<std::string> asked;  // A node may be in several parts.
  for (const Part& part : parts_) {
    std::map<std::uint32_t, std::vector<std::string>> by_gpus;
    for (const auto& [node, gpus] : part.gpus_by_node) {
      if (asked.insert(node).second) by_gpus[gpus].push_back(node);
    }
    std::ranges::move(std::views::values(by_gpus), std::back_inserter(parts));
  }
  Steps(*this, std::move(request), program, ranks).run(parts, most_at_once);
}

Command SlurmJob::step_on(const std::vector<std::string>& nodes) const {
  Command command{"srun",
                  "--jobid=" + id_.substr(0, id_.find('.')),
                  "--overlap",
                  "--job-name=warpsight",
                  "--nodelist=" + node_ranges(nodes),
                  std::format("--nodes={}", nodes.size()),
                  std::format("--ntasks={}", nodes.size()),
                  "--ntasks-per-node=1",
                  "--cpu-bind=none",
                  "--mpi=none",
                  "--export=ALL",
                  "--no-kill",
                  "--kill-on-bad-exit=0",
                  "--wait=0",
                  "--quiet"};
  const auto part =
      std::ranges::find_if(parts_, [&](const Part& one) { return one.gpus_by_node.contains(nodes.front()); });
  if (part == parts_.end()) fail("node {} is not one of job {}", nodes.front(), id_);
  if (part->het_group) command.push_back("--het-group=" + *part->het_group);
  // The step must have all of the job's GPUs on its nodes, since a cluster may hide the rest from it.
  const std::uint32_t gpus = part->gpus_by_node.at(nodes.front());
  if (part->has_gpus_by_node) return command;
  if (gpus == 0) command.emplace_back("--gres=none");
  if (gpus > 0) command.push_back(std::format("--gpus={}", gpus * nodes.size()));
  // Without this, Slurm gives each node but the last only one.
  if (gpus > 0 && nodes.size() > 1) command.push_back(std::format("--gpus-per-node={}", gpus));
  return command;
}

}  // namespace warpsight::job
