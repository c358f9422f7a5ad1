"""triton_kernels.py hang SECONDS | fault: a Triton kernel that spins, or one that reads far outside its table."""

import sys

import torch
import triton
import triton.language as tl
from triton.language.extra.cuda import globaltimer


@triton.jit
def wait_for_flag(flag, deadline):
    while (tl.load(flag, volatile=True) == 0) & (globaltimer() < deadline):  # @wait
        pass


@triton.jit
def consume(flag, out, patience):
    wait_for_flag(flag, globaltimer() + patience)  # @consume
    tl.store(out, 1)


@triton.jit
def gather(table, rows, out):
    lanes = tl.arange(0, 128)
    values = tl.load(table + tl.load(rows + lanes))  # @gather
    tl.store(out + lanes, values)


data = torch.zeros(128, dtype=torch.int32, device="cuda")
if sys.argv[1] == "hang":
    consume[(2,)](data, torch.empty_like(data), int(float(sys.argv[2]) * 1e9))
else:
    indices = torch.arange(128, device="cuda")
    indices[77] = 1 << 36
    gather[(1,)](data, indices, torch.empty_like(data))
print("ready", flush=True)
torch.cuda.synchronize()
print("result: cudaSuccess")
