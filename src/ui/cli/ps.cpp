#include <unistd.h>

#include <format>

#include <map>
#include "base/json_text.h"
#include "base/places.h"
#include "base/text.h"
#include "core/render/stack_text.h"
#include "os/process/agent_link.h"
#include "os/process/job_place.h"
#include "os/process/namespaces.h"
#include "os/process/process_tree.h"
#include "ui/cli/support.h"

namespace warpsight::cli {
namespace {

using protocol::OnFault;

struct Row {
  pid_t pid = 0;
  pid_t parent = 0;
  std::size_t depth = 0;
  std::string user;
  std::string command;
  std::string state;
  std::optional<Obstacle> obstacle;
  std::optional<protocol::Status> status;
  std::vector<protocol::Gpu> gpus;
  bool owns_context = false;
  bool is_bystander = false;
  std::optional<JobPlace> job;

  bool is_held() const { return status && status->is_held_at_all(); }
};

Row row_of(const ListedProcess& listed) {
  const Process& process = listed.process;
  Row row{
      process.pid, process.parent, listed.depth,        process.user_name(), process.command(),        "attachable", {},
      {},          listed.gpus,    listed.owns_context, listed.is_bystander, job_place_of(process.pid)};
  if (const auto* obstacle = std::get_if<Obstacle>(&listed.diagnosis)) {
    row.obstacle = *obstacle;
    row.state = listed.is_launcher ? "launcher" : "not-attachable";
    return row;
  }
  const protocol::Status& status = row.status.emplace(std::get<protocol::Status>(listed.diagnosis));
  if (status.is_waiting_for_debugger != 0) row.state = "waiting";
  if (status.attachment == protocol::Attachment::kAttaching) row.state = "attaching";
  if (status.attachment == protocol::Attachment::kAttached) row.state = "attached";
  if (status.is_held_at_all()) row.state = "held";
  return row;
}

std::string_view name_of(OnFault policy) {
  switch (policy) {
    case OnFault::kReport: return "report";
    case OnFault::kHold: return "hold";
    case OnFault::kUsersOwn: return "users-own-settings";
    case OnFault::kUnavailable: return "unavailable";
    default: return "off";
  }
}

Json json_of(const Row& row) {
  Json json{{"pid", row.pid},
            {"ppid", row.parent},
            {"depth", row.depth},
            {"user", row.user},
            {"command", row.command},
            {"gpus", Json::array()},
            {"state", row.state},
            {"attachable", row.status.has_value()},
            {"reason", nullptr},
            {"cause", nullptr},
            {"fix", nullptr},
            {"engine_pid", nullptr},
            {"on_fault", nullptr},
            {"hold", nullptr},
            {"cuda_error", nullptr},
            {"job", nullptr},
            {"debugged", row.status && row.status->is_debugged != 0},
            {"owns_context", row.owns_context},
            {"injectable", row.obstacle && row.obstacle->is_injectable}};
  for (const protocol::Gpu& gpu : row.gpus)
    json["gpus"].push_back({{"id", gpu.ordinal}, {"pci_address", text_in(gpu.pci_address)}});
  if (row.job)
    json["job"] = {
        {"id", row.job->id}, {"rank", row.job->rank}, {"size", row.job->size}, {"launcher", row.job->launcher}};
  if (row.obstacle)
    json.update({{"reason", row.obstacle->reason.code}, {"cause", row.obstacle->cause}, {"fix", row.obstacle->fix}});
  if (!row.status) return json;
  const protocol::Status& status = *row.status;
  json["on_fault"] = name_of(status.on_fault);
  if (const pid_t engine = outer_pid(row.pid, status.engine_pid); engine != 0) json["engine_pid"] = engine;
  if (status.lasting_error != 0) json["cuda_error"] = status.lasting_error;
  if (row.is_held()) {
    json["hold"] = {
        {"reason", text_in(status.hold_reason)}, {"seconds_left", nullptr}, {"may_resume", status.may_resume != 0}};
    if (status.hold_seconds_left >= 0) json["hold"]["seconds_left"] = status.hold_seconds_left;
  }
  return json;
}

std::optional<std::string> remark_on(const Row& row) {
  if (row.obstacle && row.state != "launcher" && !row.is_bystander) return std::format("It {}.", row.obstacle->text());
  if (!row.status) return std::nullopt;
  if (row.is_held()) {
    const std::int32_t left = row.status->hold_seconds_left;
    return std::format("Held for {}{}; 'warpsight release {}' lets it go.", text_in(row.status->hold_reason),
                       left >= 0 ? std::format(", {} s left", left) : "", row.pid);
  }
  if (row.state == "waiting")
    return std::format(
        "It waits just before CUDA starts: 'warpsight attach {0}' debugs it, and 'warpsight release {0}' lets it go.",
        row.pid);
  if (row.status->lasting_error != 0) return std::format("CUDA is dead in it: {}.", why_cuda_is_dead(*row.status));
  switch (row.status->on_fault) {
    case OnFault::kUsersOwn: return "Its GPU faults are left to its own driver settings or CUDA tool.";
    case OnFault::kUnavailable: return "Its GPU faults cannot be caught; its standard error says why.";
    default: return std::nullopt;
  }
}

// The heading, and then a cell for each row. All are empty if no row has a rank.
std::vector<std::string> job_columns(const std::vector<Row>& rows) {
  std::vector<std::string> cells(rows.size() + 1);
  if (std::ranges::none_of(rows, [](const Row& row) { return row.job.has_value(); })) return cells;
  std::vector<std::pair<std::string, std::string>> pairs{{"JOB", "RANK"}};
  std::size_t width = 3;
  for (const Row& row : rows) {
    pairs.emplace_back(row.job ? row.job->id.value_or("?") : "-", row.job ? std::to_string(row.job->rank) : "-");
    width = std::max(width, pairs.back().first.size());
  }
  std::ranges::transform(pairs, cells.begin(), [width](const auto& pair) {
    return std::format("{:{}}  {:5}  ", pair.first, width, pair.second);
  });
  return cells;
}

// Takes out the data loaders and compilers that a CUDA process has started, and counts them under its pid.
std::map<pid_t, std::size_t> fold_workers(std::vector<Row>& rows) {
  std::map<pid_t, std::vector<pid_t>> workers;
  for (auto row = rows.begin(); row != rows.end(); ++row) {
    const auto end = std::find_if(row + 1, rows.end(), [&](const Row& next) { return next.depth <= row->depth; });
    const auto matters = [](const Row& one) { return one.owns_context || one.state == "waiting" || one.is_held(); };
    if (!row->owns_context) continue;
    for (auto child = row + 1; child != end;) {
      const auto next = std::find_if(child + 1, end, [&](const Row& one) { return one.depth <= child->depth; });
      if (std::none_of(child, next, matters))
        std::ranges::transform(child, next, std::back_inserter(workers[row->pid]), &Row::pid);
      child = next;
    }
  }
  std::map<pid_t, std::size_t> counts;
  for (const auto& family : workers) {
    const auto is_worker = [&family](const Row& row) { return std::ranges::count(family.second, row.pid) > 0; };
    if (family.second.size() > 1) counts[family.first] = std::erase_if(rows, is_worker);
  }
  return counts;
}

std::string table_of(std::vector<Row> rows, bool lists_all) {
  const std::map<pid_t, std::size_t> workers = lists_all ? std::map<pid_t, std::size_t>() : fold_workers(rows);
  if (rows.empty())
    return "No CUDA process is running. Start one with 'warpsight run -- COMMAND'; 'warpsight ps --all' lists the "
           "rest, "
           "and 'warpsight doctor' checks this machine.\n";
  std::vector<std::string> gpus;
  std::size_t gpu_width = 3;
  std::size_t user_width = 4;
  for (const Row& row : rows) {
    std::string& text = gpus.emplace_back(join(row.gpus, ",", &protocol::Gpu::ordinal));
    if (text.empty()) text = row.owns_context ? "?" : "-";
    gpu_width = std::max(gpu_width, text.size());
    user_width = std::max(user_width, row.user.size());
  }
  Page page(wants_colour(STDOUT_FILENO));
  const auto columns = [&](const auto& pid, std::string_view user, std::string_view gpu, std::string_view state,
                           std::string_view command) {
    return std::format("{:>8} {:{}}  {:{}}  {:14}  {}", pid, user, user_width, gpu, gpu_width, state, command);
  };
  const std::vector<std::string> jobs = job_columns(rows);
  page.line(0, columns("PID ", "USER", "GPU", "STATE", jobs.front() + "COMMAND"), Page::Tone::kStrong);
  for (std::size_t i = 0; i < rows.size(); i++) {
    const Row& row = rows[i];
    const std::string branch = row.depth > 0 ? std::string(3 * (row.depth - 1), ' ') + "\\_ " : "";
    const std::string_view state = row.is_bystander && row.obstacle ? row.obstacle->reason.code : row.state;
    page.line(0,
              columns(std::format("{}{}", row.pid, row.owns_context ? '*' : ' '), row.user, gpus[i], state,
                      jobs[i + 1] + branch + shortened(row.command, false)),
              row.is_held() ? Page::Tone::kAlarm : Page::Tone::kPlain);
    if (const auto remark = remark_on(row)) page.line(9, *remark, Page::Tone::kFaint);
    if (workers.contains(row.pid))
      page.line(
          9, std::format("It has {} with no CUDA context; --all lists them.", counted(workers.at(row.pid), "worker")),
          Page::Tone::kFaint);
  }
  if (std::ranges::any_of(rows, &Row::owns_context)) page.line(0, "* owns a CUDA context", Page::Tone::kFaint);
  if (!jobs.front().empty()) page.line(0, "This node is " + host_name(), Page::Tone::kFaint);
  return page.text();
}

std::string listing(const PsOptions& options) {
  const ProcessList list = list_processes(options.is_all ? Listing::kAll : Listing::kCuda);
  std::vector<Row> rows;
  std::ranges::transform(list.processes, std::back_inserter(rows), row_of);
  if (!options.is_json) {
    std::string text = table_of(rows, options.is_all);
    for (const std::string& note : list.notes) text += note + "\n";
    return text;
  }
  Json json{{"schema", 1}, {"node", host_name()}, {"processes", Json::array()}, {"notes", list.notes}};
  for (const Row& row : rows) json["processes"].push_back(json_of(row));
  return options.is_watching ? json.dump(-1, ' ', true, Json::error_handler_t::replace) + "\n" : json_text(json);
}

// A terminal is drawn afresh. Anything else gets the list again whenever it has changed.
[[noreturn]] void watch(const PsOptions& options) {
  constexpr std::string_view kClearScreen = "\x1b[H\x1b[2J";
  const bool redraws = !options.is_json && is_capable_terminal(STDOUT_FILENO);
  for (std::string shown;; std::this_thread::sleep_for(std::chrono::seconds(1))) {
    const std::string text = listing(options);
    if (text == shown) continue;
    print(std::format("{}{}", redraws ? kClearScreen : options.is_json || shown.empty() ? "" : "\n", text));
    shown = text;
  }
}

}  // namespace

void ps(const PsOptions& options) {
  if (options.is_watching) watch(options);
  print(listing(options));
}

}  // namespace warpsight::cli
