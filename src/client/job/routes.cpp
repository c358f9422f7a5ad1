#include "client/job/routes.h"

#include <format>
#include <memory>
#include <ranges>

#include "base/places.h"
#include "base/text.h"
#include "client/job/node_answer.h"

namespace warpsight::job {
namespace {

// False if there was nothing to replace.
bool replace_all(std::string& text, std::string_view name, std::string_view value) {
  const bool has_name = text.find(name) != std::string::npos;
  for (std::size_t at = 0; (at = text.find(name, at)) != std::string::npos; at += value.size())
    text.replace(at, name.size(), value);
  return has_name;
}

// A command without a host may reach any number of nodes, so it is heard out.
SubprocessPool::Attend hear_nodes(const std::string& name, bool is_one_node, Milliseconds time_limit, Merger& ranks) {
  const auto reader = std::make_shared<AnswerReader>(ranks, is_one_node ? std::optional(name) : std::nullopt);
  return [=, &ranks](PipedProcess& child) {
    child.finish_input();
    reader->take(child.take_output());
    if (is_one_node && reader->done_count() > 0) return true;
    if (!child.has_ended() && child.age() < time_limit) return false;
    std::string reason = child.has_ended() ? child.complaint() : "there was no answer in " + seconds_text(time_limit);
    if (!child.has_ended() && !child.errors().empty()) reason += "; " + child.errors();
    // The end of a launcher could take the engines on its nodes with it.
    if (reader->done_count() == reader->nodes().size()) child.terminate();
    if (reader->nodes().empty()) ranks.unread.push_back(unread_node(name, reason));
    for (const AnswerReader::Node& node : std::views::values(reader->nodes())) {
      if (!node.is_done) ranks.unread.push_back(unread_node(node.name, reason));
    }
    return true;
  };
}

}  // namespace

Command Routes::command_on(const std::string& host, const Command& arguments) const {
  if (!via) {
    Command command{own_executable(), arguments.front(), "--host", host};
    command.insert(command.end(), arguments.begin() + 1, arguments.end());
    return command;
  }
  std::string words = shell_quoted(program);
  for (const std::string& word : arguments) words += " " + shell_quoted(word);
  std::string script = *via;
  replace_all(script, "{host}", host);
  if (!replace_all(script, "{command-line}", shell_quoted(words)) && !replace_all(script, "{command}", words))
    script += " " + words;
  return {"/bin/sh", "-c", script};
}

void ask_hosts(const Routes& routes, const NodeRequest& request, std::size_t most_at_once, Merger& ranks) {
  SubprocessPool pool;
  for (const std::string& host : routes.hosts)
    pool.add(routes.command_on(host, request.arguments()), hear_nodes(host, true, request.timeout, ranks));
  if (routes.hosts.empty())
    pool.add(routes.command_on("", request.arguments()), hear_nodes("--via", false, request.timeout, ranks));
  pool.run(most_at_once);
}

void ask_this_node(const NodeRequest& request, Merger& ranks) {
  Command command = request.arguments();
  command.insert(command.begin(), own_executable());
  SubprocessPool pool;
  pool.add(command, hear_nodes("this machine", true, request.timeout, ranks));
  pool.run(1);
}

}  // namespace warpsight::job
