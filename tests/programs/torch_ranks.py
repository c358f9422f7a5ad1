"""torch_ranks.py FOLDER idle|kernel: ranks on one GPU, of which the last does not enter an all-reduce.

It stays on the host until FOLDER/go exists, or spends 20 s in a kernel of its own.
"""

import os
import sys
import time
from pathlib import Path

import torch

# Not torch.cuda._sleep: it counts a multiprocessor's cycles, and another program's GPU fault resets that counter.
SPIN = r"""
__device__ long long now() {
  long long time;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
  return time;
}
extern "C" __global__ void spin() {
  for (const long long end = now() + 20000000000; now() < end;) continue;
}"""

folder, mode = Path(sys.argv[1]), sys.argv[2]
rank = int(os.environ.get("RANK") or os.environ["OMPI_COMM_WORLD_RANK"])
size = int(os.environ.get("WORLD_SIZE") or os.environ["OMPI_COMM_WORLD_SIZE"])
# NCCL refuses two ranks on one GPU, unless it takes them for different hosts.
os.environ.update(NCCL_HOSTID=f"host{rank}", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")
torch.distributed.init_process_group("nccl", init_method=f"file://{folder}/store", rank=rank, world_size=size)
values = torch.ones(1024, device="cuda")
torch.distributed.all_reduce(values)
torch.cuda.synchronize()

if rank < size - 1:
    torch.distributed.all_reduce(values)
    print("ready", flush=True)
else:
    if mode == "kernel":
        import cupy

        cupy.RawKernel(SPIN, "spin")((1,), (1,), ())
    print("ready", flush=True)
    torch.cuda.synchronize()
    while mode == "idle" and not (folder / "go").exists():
        time.sleep(0.05)
    torch.distributed.all_reduce(values)
torch.cuda.synchronize()
print(f"sum: {values[0].item():.0f}", flush=True)
torch.distributed.destroy_process_group()
