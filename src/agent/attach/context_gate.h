#pragma once

// A context that is made or destroyed during an attach can hang the program. So an attach waits for such calls, and
// they wait while the program is read. They cannot wait for a debugger, which stays for as long as its user likes.
namespace warpsight::agent {

// Lives while a thread is in a call that may make or destroy a context.
class ContextChange {
 public:
  explicit ContextChange(bool may_destroy);
  ContextChange(const ContextChange&) = delete;
  ContextChange& operator=(const ContextChange&) = delete;
  ~ContextChange();

 private:
  bool may_destroy_;
};

// False while an attach had better wait. To keep later calls out, it must count as reading before it asks.
bool are_contexts_steady();

void forget_context_changes_after_fork();

}  // namespace warpsight::agent
