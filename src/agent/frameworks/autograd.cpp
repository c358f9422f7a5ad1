#include "agent/frameworks/autograd.h"

#include <mutex>
#include <utility>

#include "agent/frameworks/import_hook.h"
#include "agent/recorder/recording.h"
#include "agent/stacks/python_stack.h"
#include "agent/stacks/stack_store.h"
#include "agent/support/handle_map.h"
#include "agent/support/spin_lock.h"

namespace warpsight::agent {
namespace {

using protocol::RecordId;

using Vector = ReturnedInMemory<3>;

constinit ImportHook<Vector(Address, Address, Address, bool, bool, bool, Address)> execute(
    "_ZN5torch8autograd6Engine7executeERKSt6vectorINS0_4EdgeESaIS3_EERKS2_IN2at6TensorESaIS9_EEbbbS7_");
constinit ImportHook<void(Address, Address, Address, Address, Address)> evaluate(
    "_ZN5torch8autograd6Engine17evaluate_functionERSt10shared_ptrINS0_9GraphTaskEEPNS0_4NodeERNS0_11InputBufferERKS2_"
    "INS0_10ReadyQueueEE");
constinit std::uint64_t (*next_sequence_number)() = nullptr;

// How torch::autograd::Node starts. `self` belongs to its enable_shared_from_this, and so proves the layout.
struct Node {
  Address virtual_table;
  Address self;
  Address counts;
  std::uint64_t sequence_number;
};

// Each thread numbers its nodes from 0. An operator makes its node, and then its result.
struct ForwardStep {
  std::uint64_t next_number;
  RecordId stack;
};

constinit SpinLock lock;
constinit std::array<ForwardStep, 16384> forward_steps{};
constinit HandleMap<RecordId, 1024> class_names;
constinit pthread_t backward_thread = 0;
constinit RecordId backward_stack = 0;
// A node does not say which pass it belongs to.
constinit bool have_passes_overlapped = false;
[[gnu::tls_model("initial-exec")]] constinit thread_local std::uint64_t last_noted_number = 0;

bool is_in_node() { return current_autograd_node.name != 0; }

// With `lock` held. A virtual table is preceded by its class's type_info, whose second word is the name.
RecordId class_name_of(const Node& node) {
  if (const RecordId* known = class_names.find(node.virtual_table); known != nullptr && is_fresh(*known)) return *known;
  const auto* name = load<const char*>(OwnMemory(), load(OwnMemory(), node.virtual_table - 8) + 8);
  const RecordId id = store_text(name != nullptr ? name : "");
  class_names.set(node.virtual_table, id);
  return id;
}

protocol::AutogradNode describe(Address address, bool is_nested) {
  const auto node = load<Node>(OwnMemory(), address);
  const std::scoped_lock guard(lock);
  const ForwardStep& step = forward_steps[(node.sequence_number + 1) % forward_steps.size()];
  const bool has_step = !is_nested && node.self == address && step.next_number == node.sequence_number + 1;
  return {class_name_of(node), have_passes_overlapped ? 0 : backward_stack, has_step ? step.stack : 0};
}

// A thread with Python frames is the caller of backward, working on the CPU's nodes, or is in a checkpoint's own pass.
// An exception leaves the node set, which is harmless only on a thread that does nothing but nodes.
void on_evaluate(Address engine, Address task, Address node, Address inputs, Address queue) {
  const bool has_frames = own_python_stack_key() != 0;
  if (!is_recording() || (has_frames && !is_in_node())) return evaluate(engine, task, node, inputs, queue);
  const protocol::AutogradNode outer = std::exchange(current_autograd_node, describe(node, has_frames));
  evaluate(engine, task, node, inputs, queue);
  current_autograd_node = has_frames ? outer : protocol::AutogradNode{};
}

Vector on_execute(Address engine, Address roots, Address inputs, bool keeps_graph, bool creates_graph, bool accumulates,
                  Address outputs) {
  const bool is_outermost = is_recording() && !is_in_node();
  if (is_outermost) {
    const RecordId stack = store_python_stack();
    const std::scoped_lock guard(lock);
    have_passes_overlapped |= backward_thread != 0 && backward_thread != pthread_self();
    backward_thread = pthread_self();
    backward_stack = stack;
  }
  Vector result = execute(engine, roots, inputs, keeps_graph, creates_graph, accumulates, outputs);
  if (!is_outermost) return result;
  const std::scoped_lock guard(lock);
  backward_thread = 0;
  return result;
}

}  // namespace

protocol::RecordId store_users_stack(Address frame) {
  if (!has_python()) return store_stack_above(frame);
  const protocol::RecordId own = store_python_stack();
  return own != 0 ? own : current_autograd_node.backward_stack;
}

void hook_autograd(const std::optional<LoadedObject>& libtorch_cpu) {
  if (!has_python() || !execute.install(LoadedObject::only_named("libtorch_python.so"), libtorch_cpu, on_execute))
    return;
  if (libtorch_cpu && evaluate.install(libtorch_cpu, libtorch_cpu, on_evaluate))
    next_sequence_number =
        reinterpret_cast<std::uint64_t (*)()>(libtorch_cpu->find_export("_ZN2at15sequence_number4peekEv"));
}

void note_forward_stack(RecordId stack) {
  if (next_sequence_number == nullptr || is_in_node()) return;
  const std::uint64_t number = next_sequence_number();
  if (std::exchange(last_noted_number, number) == number) return;
  const std::scoped_lock guard(lock);
  ForwardStep& step = forward_steps[number % forward_steps.size()];
  const bool is_another_threads_too = step.next_number == number && step.stack != stack;
  step = {number, is_another_threads_too ? 0 : stack};
}

}  // namespace warpsight::agent
