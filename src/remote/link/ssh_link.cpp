#include "remote/link/ssh_link.h"

#include <csignal>

#include "base/pipes.h"
#include "base/places.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "remote/link/dialogue.h"
#include "remote/link/endpoint.h"

namespace warpsight::remote {
namespace {

// A command through ssh gets a bare PATH. Where homes are shared, warpsight is in the same place as here.
std::string far_command(std::string_view path) {
  const std::string own_folder = std::filesystem::path(own_executable()).parent_path();
  const std::string program = path.empty()              ? "warpsight"
                              : path.starts_with("/~/") ? "\"$HOME\"" + shell_quoted(path.substr(2))
                                                        : shell_quoted(path);
  // The login shell may be csh or fish.
  return "sh -c " + shell_quoted(std::format(R"(PATH="$PATH:$HOME/.local/bin":{}; exec {} serve)",
                                             shell_quoted(own_folder), program));
}

}  // namespace

SshLink::SshLink(std::string host) : host_(std::move(host)) {
  const std::string_view rest = std::string_view(host_).substr(kSshScheme.size());
  const std::string_view authority = rest.substr(0, rest.find('/'));
  const std::string_view path = rest.substr(authority.size());
  const std::string_view place = authority.substr(authority.rfind('@') + 1);
  const std::string_view user = authority.substr(0, authority.size() - place.size());
  const Endpoint endpoint = Endpoint::parse(place);
  if (user.starts_with('-')) fail("'{}' is not a user's name", user.substr(0, user.size() - 1));

  // Ctrl-C is meant for the far command, and would otherwise end ssh too.
  const std::string chosen = environment_variable("WARPSIGHT_SSH");
  std::vector<std::string> words{
      "sh", "-c", std::format(R"(trap '' INT QUIT; exec {} "$@")", chosen.empty() ? "ssh" : chosen),
      "sh", "-T", std::format("-oConnectTimeout={}", kHandshakeTimeout.count())};
  if (place == endpoint.text()) words.push_back(std::format("-p{}", endpoint.port));
  words.insert(words.end(), {"--", std::string(user) + endpoint.host, far_command(path == "/" ? "" : path)});
  SocketPair ends;
  ssh_ = Subprocess({"/bin/sh", words, {ends.far.get(), ends.far.get(), STDERR_FILENO}});
  socket_ = std::move(ends.near);
}

SshLink::~SshLink() {
  // On a dead link ssh would wait for minutes, and after SIGTERM it may print a complaint.
  if (ssh_) ssh_->kill();
}

std::string SshLink::why_no_greeting() {
  const auto status = ssh_ ? ssh_->wait_until(Clock::now() + std::chrono::seconds(2)) : std::nullopt;
  const std::optional<int> code = status ? status->code() : std::nullopt;
  if (code == 126 || code == 127)
    return std::format(
        "ssh was not found here, or warpsight was not on {0}; name it with --host ssh://NAME/PATH/TO/warpsight", host_);
  if (code == 2)
    return std::format("the warpsight on {} is too old for remote use, and this one is {}; update it", host_,
                       own_release());
  return std::format("ssh could not reach {}; its own message is above", host_);
}

}  // namespace warpsight::remote
