#include "ui/dap/server.h"

#include <unistd.h>

#include <csignal>

#include "ui/dap/adapter.h"

namespace warpsight::dap {

void serve(const Options& options) {
  std::signal(SIGPIPE, SIG_IGN);
  Connection::close_at_signals();
  Connection editor(STDIN_FILENO, STDOUT_FILENO);
  Adapter(editor, options).serve();
}

}  // namespace warpsight::dap
