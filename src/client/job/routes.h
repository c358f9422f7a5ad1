#pragma once

#include "client/job/node.h"

namespace warpsight::job {

// How the nodes are reached when Slurm does not do it.
struct Routes {
  std::vector<std::string> hosts;  // Paired monitors and ssh://NAME; with `via`, whatever its {host} takes.
  std::optional<std::string> via;
  std::string program = "warpsight";  // As the command of `via` finds it.

  // Runs warpsight with `arguments` on that host.
  Command command_on(const std::string& host, const Command& arguments) const;
};

// Each node has `request.timeout` from its own start. Those that fail end up in `ranks.unread`.
// A member's node becomes the name by which it was reached if only a list is wanted.
void ask_hosts(const Routes& routes, const NodeRequest& request, std::size_t most_at_once, Merger& ranks);
void ask_this_node(const NodeRequest& request, Merger& ranks);

}  // namespace warpsight::job
