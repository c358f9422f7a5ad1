#include <unistd.h>

#include "base/json_text.h"
#include "client/doctor/bundle.h"
#include "client/doctor/machine_checks.h"
#include "client/doctor/self_test.h"
#include "client/launch/agent_environment.h"
#include "core/render/page.h"
#include "remote/link/dialogue.h"
#include "ui/cli/configuration.h"
#include "ui/cli/output_file.h"
#include "ui/cli/served.h"
#include "ui/cli/support.h"

namespace warpsight::cli {
namespace {

using Result = Check::Result;

std::string_view name_of(Result result) {
  constexpr std::array<std::string_view, 4> kNames{"ok", "warning", "failed", "skipped"};
  return kNames.at(static_cast<std::size_t>(result));
}

Check check_installation(Variables& agent_variables) {
  try {
    agent_variables = agent_environment({});
    return Check::ok("installation", "warpsight " WARPSIGHT_VERSION ", with " + agent_path().string());
  } catch (const Failure& failure) {
    return Check::failed("installation",
                         {reason::kBadInstallation, failure.what(), "'warpsight env' works once it is right"});
  }
}

Check check_log(const std::optional<std::string>& flag) {
  try {
    const LogSetting setting = start_chosen_log("doctor", flag);
    return Check::ok("log", setting.level == LogLevel::kOff ? "off; '--log debug' writes one" : setting.text());
  } catch (const Failure& failure) {
    return Check::failed("log", {reason::kBadLog, failure.what(), "choose another with '--log LEVEL:FILE'"});
  }
}

Checks run_checks(const DoctorOptions& options) {
  const Progress progress("Checking");
  Checks checks;
  const auto add = [&checks](const Checks& more) { checks.insert(checks.end(), more.begin(), more.end()); };
  const Check settings = check_settings();
  if (!settings.obstacle) load_settings().export_variables();
  const Check log = check_log(options.log);
  if (options.pid) checks.push_back(check_process(*options.pid));
  Variables agent_variables;
  Checks needs{check_installation(agent_variables), check_yama()};
  const Checks driver = check_driver();
  needs.insert(needs.end() - 1, driver.begin(), driver.end());
  add(needs);
  add({settings, log, check_nvdisasm()});
  add(check_folders());
  if (driver.front().obstacle) {
    checks.push_back(Check::skipped("attach", "it needs the driver"));
  } else {
    add(check_gpus_and_attach(agent_variables, !has_failure(needs)));
  }
  return checks;
}

std::string text_of(const Checks& checks, bool has_colour) {
  constexpr std::size_t kTextColumn = 27;
  Page page(has_colour);
  for (const Check& check : checks) {
    const std::string code = check.obstacle ? std::format(" [{}]", check.obstacle->reason.code) : "";
    page.line(0, std::format("{:9}{:18}{}{}", name_of(check.result), check.name, check.text, code),
              check.result == Result::kFailed ? Page::Tone::kAlarm
              : check.obstacle                ? Page::Tone::kStrong
                                              : Page::Tone::kPlain);
    if (check.obstacle) page.line(kTextColumn, std::format("Fix: {}.", check.obstacle->fix));
  }
  const auto count = [&checks](Result result) { return std::ranges::count(checks, result, &Check::result); };
  page.gap();
  page.line(0, std::format("{}, {}.", counted(count(Result::kFailed), "failure"),
                           counted(count(Result::kWarning), "warning")));
  return page.text();
}

Json json_of(const Checks& checks, const std::optional<std::string>& bundle) {
  Json list = Json::array();
  for (const Check& check : checks) {
    Json& entry = list.emplace_back(Json{{"name", check.name},
                                         {"result", name_of(check.result)},
                                         {"text", check.text},
                                         {"reason", nullptr},
                                         {"fix", nullptr}});
    if (check.obstacle) entry.update({{"reason", check.obstacle->reason.code}, {"fix", check.obstacle->fix}});
  }
  return {{"schema", 1}, {"ok", !has_failure(checks)}, {"checks", list}, {"bundle", bundle}};
}

}  // namespace

void doctor(const DoctorOptions& options) {
  if (options.bundle && !has_trait(remote::trait::kRelayed)) refuse_to_replace_data(*options.bundle, {});
  const Checks checks = run_checks(options);
  if (!options.is_json) print(text_of(checks, wants_colour(STDOUT_FILENO)));
  if (options.bundle) {
    const ResultFile bundle(*options.bundle);
    write_bundle(bundle.path(), text_of(checks, false), options.pid);
    bundle.deliver();
  }
  if (options.is_json) return print(json_text(json_of(checks, options.bundle)));
  if (options.bundle)
    print(printable(std::format("Saved {}. It is plain text: read it before you send it.", *options.bundle)) + "\n");
}

}  // namespace warpsight::cli
