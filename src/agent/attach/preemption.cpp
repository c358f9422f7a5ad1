#include "agent/attach/preemption.h"

#include <mutex>

#include "agent/attach/service.h"
#include "agent/faults/driver_objects.h"
#include "agent/support/client_thread.h"

namespace warpsight::agent {
namespace {

namespace rm = protocol::kernel_driver;

// A channel that has been stopped at a fault is left alone, as it must never run again.
bool switch_marked_channels(bool is_disabled) {
  rm::DisableChannels list{.is_disabled = is_disabled, .count = 0};
  const DriverObject* last = nullptr;
  for (const DriverObject& object : driver_objects()) {
    if (!object.is_disabled || object.is_stopped || list.count == list.channels.size()) continue;
    list.clients[list.count] = object.client;
    list.channels[list.count++] = object.handle;
    last = &object;
  }
  const DriverObject* subdevice = last != nullptr ? subdevice_of(*last) : nullptr;
  return subdevice != nullptr && subdevice->control(rm::kDisableChannels, list);
}

const DriverObject* channel_of(rm::Handle client, rm::Handle compute) {
  const DriverObject* object = find_driver_object(client, compute);
  const DriverObject* channel = object != nullptr ? find_driver_object(client, object->parent) : nullptr;
  return channel != nullptr && subdevice_of(*channel) != nullptr ? channel : nullptr;
}

// A context runs its kernels through the channels of one group, which is their parent.
bool disable_channels(rm::Handle client, rm::Handle compute) {
  const std::scoped_lock lock(objects_mutex);
  const DriverObject* channel = channel_of(client, compute);
  if (channel == nullptr) {
    search_for_driver_objects();
    channel = channel_of(client, compute);
  }
  if (channel == nullptr || find_driver_object(client, compute)->object_class < rm::kFirstPreemptibleComputeClass)
    return false;
  for (DriverObject& one : driver_objects())
    one.is_disabled = one.is_channel() && one.client == client && one.parent == channel->parent;
  return switch_marked_channels(true);
}

// Also after a failure, as the kernel driver may have disabled them and given up on the preemption.
void enable_channels() {
  const std::scoped_lock lock(objects_mutex);
  switch_marked_channels(false);
  for (DriverObject& object : driver_objects()) object.is_disabled = false;
}

void serve_preemptions(int connection, protocol::AgentRequest request) {
  do {
    enable_channels();
    const bool is_done = request.operation != protocol::Operation::kDisableChannels ||
                         disable_channels(static_cast<rm::Handle>(request.context), request.value);
    send_bare_reply(connection, is_done ? protocol::Refusal::kNone : protocol::Refusal::kNotNow);
  } while (receive_request(connection, request));
  enable_channels();
}

using Preempter = ClientThread<serve_preemptions>;

}  // namespace

bool begin_preempting(int connection, const protocol::AgentRequest& request) {
  // The connection before this one may have only just been closed.
  return Preempter::begin("warpsight-pause", connection, request, 200);
}

void forget_preemption_after_fork() { Preempter::close_connection(); }

}  // namespace warpsight::agent
