"""torch_origins.py MODE: PyTorch programs whose launch sites matter.

queue    a training loop that hangs at one step, and keeps launching
ahead    keeps its launch queue full of short kernels, until the file "go" exists
fault    a Triton kernel reads far past the end of a tensor
graph    a hang inside a CUDA graph, until the file "go" exists
nccl     rank 0 of two waits in an all-reduce that rank 1 joins once the file "go" exists
rate     measures steps of a launch-bound training loop a second, once for each empty line of its input
gpt2     the same for GPT-2; with DETECT_ANOMALY set, in PyTorch's anomaly mode
reduces  the same for small all-reduces, in a communicator of one rank
"""

import os
import sys
import time

import torch

SECOND = int(1.9e9)

torch.manual_seed(0)
torch.set_anomaly_enabled("DETECT_ANOMALY" in os.environ)
layers = [layer for _ in range(8) for layer in (torch.nn.Linear(64, 64), torch.nn.LayerNorm(64), torch.nn.GELU())]
model = torch.nn.Sequential(*layers).cuda()
optimizer = torch.optim.AdamW(model.parameters())
batch = torch.randn(32, 64, device="cuda")  # @batch


def step():
    optimizer.zero_grad()
    loss = model(batch).square().mean()  # @forward
    loss.backward()
    optimizer.step()


def queue():
    torch.mm(batch, batch.T)  # @cublas
    torch.cuda._sleep(7 * SECOND)  # @hang
    print("ready", flush=True)
    for _ in range(100):
        step()


def ahead():
    print("ready", flush=True)
    while not os.path.exists("go"):
        torch.cuda._sleep(SECOND // 2000)


def fault():
    from triton_fault import read_far

    read_far[(1,)](batch, 1 << 28)  # @triton


def graph():
    from triton_gate import closed_gate, wait_at_gate

    gate = closed_gate()
    captured = torch.cuda.CUDAGraph()
    with torch.cuda.graph(captured):
        batch.add_(1)
        wait_at_gate[(1,)](gate)  # @captured
    captured.replay()  # @replay
    print("ready", flush=True)


def nccl():
    rank = int(os.environ["RANK"])
    torch.distributed.init_process_group("nccl", init_method=f"file://{sys.argv[2]}", rank=rank, world_size=2)
    torch.distributed.all_reduce(batch)
    torch.cuda.synchronize()
    while rank == 1 and not os.path.exists("go"):
        time.sleep(0.05)
    torch.distributed.all_reduce(batch)  # @all-reduce
    print("ready", flush=True)
    torch.cuda.synchronize()
    torch.distributed.destroy_process_group()


def rate(step=step, steps=5):
    print("ready", flush=True)
    while sys.stdin.readline() == "\n":
        step()  # Another process has had the core.
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(steps):
            step()
        torch.cuda.synchronize()
        print(f"rate: {steps / (time.perf_counter() - start):.3f}", flush=True)


def gpt2_rate():
    from transformers import GPT2Config, GPT2LMHeadModel

    gpt2 = GPT2LMHeadModel(GPT2Config(use_cache=False)).cuda()
    adam = torch.optim.AdamW(gpt2.parameters())
    ids = torch.randint(50257, (8, 512), device="cuda")

    def train():
        with torch.autocast("cuda", torch.bfloat16):
            loss = gpt2(input_ids=ids, labels=ids).loss
        loss.backward(), adam.step(), adam.zero_grad()

    train()
    rate(train, steps=2)


def reduces():
    torch.distributed.init_process_group("nccl", store=torch.distributed.HashStore(), rank=0, world_size=1)
    torch.distributed.all_reduce(batch)
    # With one rank, only an average has a kernel.
    rate(lambda: torch.distributed.all_reduce(batch, torch.distributed.ReduceOp.AVG), steps=200)


for _ in range(2):
    step()
torch.mm(batch, batch.T)
torch.cuda._sleep(1)
torch.cuda.synchronize()
globals()[{"gpt2": "gpt2_rate"}.get(sys.argv[1], sys.argv[1])]()
torch.cuda.synchronize()  # @synchronize
print("result: cudaSuccess")
