#pragma once

#include "remote/link/endpoint.h"
#include "remote/monitor/watcher.h"

namespace warpsight::monitor {

// The page and its routes, which docs/monitor.md lists. It serves on threads of its own until the process ends.
class WebPage {
 public:
  // Fails unless `endpoint` is on loopback, since the page has no TLS.
  WebPage(const remote::Endpoint& endpoint, Board& board, const Watcher& watcher,
          const std::vector<std::string>& source_maps);

  const std::string& address_with_token() const { return address_; }

 private:
  std::string address_;
};

}  // namespace warpsight::monitor
