#include <unistd.h>

#include <format>

#include "base/json_text.h"
#include "cli/support.h"
#include "host/agent_link.h"
#include "host/process_tree.h"
#include "report/stack_text.h"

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

  std::span<const protocol::Gpu> gpus() const {
    return status ? std::span(status->gpus).first(status->gpu_count) : std::span<const protocol::Gpu>();
  }
  bool is_held() const { return status && status->is_held != 0; }
};

Row row_of(const ListedProcess& listed) {
  const Process& process = listed.process;
  Row row{process.pid, process.parent, listed.depth, process.user_name(), process.command(), "attachable", {}, {}};
  if (const auto* obstacle = std::get_if<Obstacle>(&listed.diagnosis)) {
    row.obstacle = *obstacle;
    row.state = listed.is_launcher ? "launcher" : "not-attachable";
    return row;
  }
  const protocol::Status& status = row.status.emplace(std::get<protocol::Status>(listed.diagnosis));
  if (status.is_waiting_for_debugger != 0) row.state = "waiting";
  if (status.attachment == protocol::Attachment::kAttaching) row.state = "attaching";
  if (status.attachment == protocol::Attachment::kAttached) row.state = "attached";
  if (status.is_held != 0) row.state = "held";
  return row;
}

std::string_view name_of(OnFault policy) {
  switch (policy) {
    case OnFault::kReport: return "report";
    case OnFault::kHold: return "hold";
    case OnFault::kOffSinceAttach: return "off-since-attach";
    case OnFault::kUsersOwn: return "users-own-settings";
    case OnFault::kUnavailable: return "unavailable";
    default: return "off";
  }
}

Json json_of(const Row& row) {
  Json json{
      {"pid", row.pid},         {"ppid", row.parent},    {"depth", row.depth}, {"user", row.user},
      {"command", row.command}, {"gpus", Json::array()}, {"state", row.state}, {"attachable", row.status.has_value()},
      {"reason", nullptr},      {"cause", nullptr},      {"fix", nullptr},     {"engine_pid", nullptr},
      {"on_fault", nullptr},    {"hold", nullptr}};
  for (const protocol::Gpu& gpu : row.gpus())
    json["gpus"].push_back({{"id", gpu.ordinal}, {"pci_address", text_in(gpu.pci_address)}});
  if (row.obstacle)
    json.update({{"reason", row.obstacle->code}, {"cause", row.obstacle->cause}, {"fix", row.obstacle->fix}});
  if (!row.status) return json;
  const protocol::Status& status = *row.status;
  json["on_fault"] = name_of(status.on_fault);
  if (status.engine_pid != 0) json["engine_pid"] = status.engine_pid;
  if (row.is_held()) {
    json["hold"] = {
        {"reason", text_in(status.hold_reason)}, {"seconds_left", nullptr}, {"may_resume", status.may_resume != 0}};
    if (status.hold_seconds_left >= 0) json["hold"]["seconds_left"] = status.hold_seconds_left;
  }
  return json;
}

std::optional<std::string> remark_on(const Row& row) {
  if (row.obstacle && row.state != "launcher")
    return std::format("It {} [{}]; {}.", row.obstacle->cause, row.obstacle->code, row.obstacle->fix);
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
  switch (row.status->on_fault) {
    case OnFault::kOffSinceAttach:
      return "Its GPU faults are no longer reported: an attach turns the driver's dumps off.";
    case OnFault::kUsersOwn: return "Its GPU faults are left to its own driver settings or CUDA tool.";
    case OnFault::kUnavailable: return "Its GPU faults cannot be caught; its standard error says why.";
    default: return std::nullopt;
  }
}

std::string table_of(const std::vector<Row>& rows) {
  if (rows.empty()) return "No CUDA process is running. Start one with 'warpsight run -- COMMAND'.\n";
  std::vector<std::string> gpus;
  std::size_t gpu_width = 3;
  std::size_t user_width = 4;
  for (const Row& row : rows) {
    std::string& text = gpus.emplace_back();
    for (const protocol::Gpu& gpu : row.gpus()) text += std::format("{}{}", text.empty() ? "" : ",", gpu.ordinal);
    if (text.empty()) text = "-";
    gpu_width = std::max(gpu_width, text.size());
    user_width = std::max(user_width, row.user.size());
  }
  Page page(wants_colour(STDOUT_FILENO));
  const auto columns = [&](const auto& pid, std::string_view user, std::string_view gpu, std::string_view state,
                           std::string_view command) {
    return std::format("{:>7}  {:{}}  {:{}}  {:14}  {}", pid, user, user_width, gpu, gpu_width, state, command);
  };
  page.line(0, columns("PID", "USER", "GPU", "STATE", "COMMAND"), Page::Tone::kStrong);
  for (std::size_t i = 0; i < rows.size(); i++) {
    const Row& row = rows[i];
    const std::string branch = row.depth > 0 ? std::string(3 * (row.depth - 1), ' ') + "\\_ " : "";
    page.line(0, columns(row.pid, row.user, gpus[i], row.state, branch + shortened(row.command, false)),
              row.is_held() ? Page::Tone::kAlarm : Page::Tone::kPlain);
    if (const auto remark = remark_on(row)) page.line(9, *remark, Page::Tone::kFaint);
  }
  return page.text();
}

}  // namespace

void ps(bool is_json) {
  std::vector<Row> rows;
  for (const ListedProcess& listed : list_cuda_processes()) rows.push_back(row_of(listed));
  if (!is_json) return print(table_of(rows));
  Json list = Json::array();
  for (const Row& row : rows) list.push_back(json_of(row));
  print(json_text({{"schema", 1}, {"processes", list}}));
}

}  // namespace warpsight::cli
