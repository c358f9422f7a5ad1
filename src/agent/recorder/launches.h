#pragma once

#include "agent/recorder/kernels.h"
#include "agent/recorder/record_file.h"

// Makes the calls that queue work, paced, and keeps a ring of the latest launches.
namespace warpsight::agent {

// `copy` gets the record of the launch.
DriverResult launch_kernel(const DriverCall& call, Address stream, const KernelRequest& request,
                           protocol::LaunchRecord* copy = nullptr);
DriverResult launch_graph(const DriverCall& call, Address stream, Address executable);

// A copy, a fill, a wait or a host function.
DriverResult queue_other_work(const DriverCall& call, Address stream);

void record_stream_wait(Address stream);
void write_launches(RecordFile& file, protocol::SummaryRecord& summary);

}  // namespace warpsight::agent
