import os
import threading
import time

import torch
import triton
import triton.language as tl
from triton.language.extra.cuda import globaltimer


@triton.jit
def wait_at_gate(gate):
    end = globaltimer() + 60_000_000_000
    while (tl.load(gate, volatile=True) == 0) & (globaltimer() < end):
        pass


def closed_gate():
    """It opens once the file "go" exists. The kernel is compiled and loaded first, which a capture would not allow."""
    gate = torch.ones(1, dtype=torch.int32).pin_memory()
    wait_at_gate[(1,)](gate)
    torch.cuda.synchronize()
    gate.zero_()

    def open_at_go():
        while not os.path.exists("go"):
            time.sleep(0.05)
        gate.fill_(1)

    threading.Thread(target=open_at_go, daemon=True).start()
    return gate
