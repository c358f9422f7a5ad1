"""torch_profiled.py WARPSIGHT STEP...: takes each step in turn, and prints its result."""

import json
import os
import signal
import subprocess
import sys

import torch

SPIN = 'extern "C" __global__ void spin(volatile int* may_end) { while (*may_end == 0) continue; }'

signal.alarm(200)
values = torch.ones(9, device="cuda").add_(1)


def report():
    command = [sys.argv[1], "report", str(os.getpid()), "--gpu", "always", "--looks", "1", "--json"]
    return json.loads(subprocess.check_output(command))


def attach():
    return len(report()["devices"])


def hang():
    import cupy

    may_end = torch.zeros(1, dtype=torch.int32).pin_memory()
    cupy.RawKernel(SPIN, "spin")((1,), (1,), (may_end.data_ptr(),))
    try:
        return report()["kernels"][0]["name"]
    finally:
        may_end[0] = 1
        torch.cuda.synchronize()


def profile(midway=None):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profiler:
        for index in range(7):
            values.add_(1)
            if index == 3 and midway:
                midway()
        torch.cuda.synchronize()
    return sum("elementwise" in event.name for event in profiler.events())


def fault():
    try:
        return values[torch.tensor([99], device="cuda")].item()
    except RuntimeError as error:
        return "assert" if "assert triggered" in str(error) else error


steps = {"attach": attach, "profile": profile, "both": lambda: profile(attach), "hang": hang, "fault": fault}
print(*(f"{step}={steps[step]()}" for step in sys.argv[2:]))
