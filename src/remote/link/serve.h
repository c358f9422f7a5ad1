#pragma once

#include <functional>
#include <string_view>

namespace warpsight::remote {

using ConnectionLog = std::function<void(std::string_view line)>;

// What the monitor gives `warpsight serve --tls`, beside the connection as its standard input: a pipe on which one
// byte says that the client is known, and whose end says that the connection is over.
constexpr int kProgressDescriptor = 3;

// Each serves one command to one client, and returns when nothing is left that could write to it.
void serve_over_ssh();
void serve_over_tls(const ConnectionLog& log);

}  // namespace warpsight::remote
