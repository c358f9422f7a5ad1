"""torch_asserts.py COUNT AT_ONCE: forks COUNT PyTorch programs, in each of which many warps assert.

They take turns at being eager, compiled and a graph. Each prints "started PID", then its way and its error.
"""

import os
import signal
import sys

import torch
import torch._dynamo


def look_up(table, rows):
    return table[rows] * 2


def replay(table, rows):
    good = torch.zeros_like(rows)
    look_up(table, good)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        look_up(table, good)
    good.copy_(rows)
    graph.replay()


def fail_in(way):
    signal.alarm(100)
    os.write(1, f"started {os.getpid()}\n".encode())
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    table, rows = torch.ones(8, 64, device="cuda"), torch.full((512,), 99, device="cuda")
    try:
        {"eager": look_up, "graph": replay}.get(way, lambda *both: torch.compile(look_up)(*both))(table, rows)
        torch.cuda.synchronize()
    except RuntimeError as error:
        os.write(1, f"{way}: {str(error).splitlines()[0]}\n".encode())


count, at_once = map(int, sys.argv[1:])
for index in range(count):
    if index >= at_once:
        os.wait()
    if os.fork() == 0:
        fail_in(("eager", "graph", "eager", "graph", "compiled")[index % 5])
        os._exit(0)
for _ in range(min(count, at_once)):
    os.wait()
