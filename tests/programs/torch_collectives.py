"""torch_collectives.py CASE: ranks under torchrun that share one GPU. The last one errs, and all end after 40 s.

With FLIGHT_RECORDS set to a folder, each also saves what PyTorch's Flight Recorder has.
"""

import os
import sys
import threading
import time

CASE, RANK, SIZE = sys.argv[1], int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
IS_ODD = RANK == SIZE - 1
# NCCL refuses two ranks on one GPU of one host. With one algorithm for all sizes, a mismatch hangs and is no error.
os.environ.update(NCCL_HOSTID=f"rank-{RANK}", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")
os.environ.update(NCCL_ALGO="Ring", NCCL_PROTO="Simple")

import torch  # noqa: E402
import torch.distributed as dist  # noqa: E402


def skip():
    for step in range(20):
        if not (IS_ODD and step == 3):
            dist.all_reduce(data)
        dist.all_reduce(data)


def counts():
    dist.all_reduce(torch.ones((12 if IS_ODD else 4) << 20, device="cuda"))


def types():
    dist.all_reduce(data.double() if IS_ODD else data)


def swapped():
    calls = [lambda: dist.all_reduce(data), lambda: dist.broadcast(data, 0)]
    for call in reversed(calls) if IS_ODD else calls:
        call()


def cycle():
    for group in (other, None) if IS_ODD else (None, other):
        dist.all_reduce(data, group=group)


def first_send():
    if RANK == 0:
        dist.send(torch.ones(64 << 20, device="cuda"), SIZE - 1)


def unmatched():
    if IS_ODD:
        dist.recv(data[:1], 0)
    if RANK == 0:
        dist.send(data[:1], SIZE - 1)
    first_send()


def replay():
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        dist.all_reduce(data)
    for _ in range(5 if IS_ODD else 6):
        graph.replay()


def straggler():
    while True:
        time.sleep(0.2 if IS_ODD else 0)
        dist.all_reduce(data)
        torch.cuda.synchronize()


def train(wrap):
    model = wrap(torch.nn.Sequential(*[torch.nn.Linear(256, 256) for _ in range(4)]).cuda())
    while True:
        model(torch.ones(8, 256, device="cuda")).sum().backward()
        torch.cuda.synchronize()


def ddp():
    train(torch.nn.parallel.DistributedDataParallel)


def fsdp():
    from torch.distributed.fsdp import FullyShardedDataParallel

    train(FullyShardedDataParallel)


def pipeline():
    while True:
        if RANK > 0:
            dist.recv(data, RANK - 1)
        if not IS_ODD:
            dist.send(data.sin(), RANK + 1)
        torch.cuda.synchronize()


def announce():
    if folder := os.getenv("FLIGHT_RECORDS"):
        os.makedirs(f"{folder}/{CASE}", exist_ok=True)
        with open(f"{folder}/{CASE}/rank_{RANK}", "wb") as file:
            file.write(torch._C._distributed_c10d._dump_nccl_trace())
    print("ready", flush=True)


torch.cuda.set_device(0)
dist.init_process_group("nccl")
data, other = torch.zeros(1 << 20, device="cuda"), dist.new_group()
for group in (None, other):
    dist.all_reduce(data, group=group)
torch.cuda.synchronize()
threading.Timer(5, announce).start()
threading.Timer(40, os._exit, [0]).start()
globals()[CASE]()
torch.cuda.synchronize()
time.sleep(40)
