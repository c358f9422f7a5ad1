"""torch_profiled.py WARPSIGHT STEP...: takes each step in turn, and prints its result."""

import json
import os
import signal
import subprocess
import sys

import torch

signal.alarm(200)
values = torch.ones(9, device="cuda").add_(1)


def attach():
    command = [sys.argv[1], "report", str(os.getpid()), "--gpu", "always", "--looks", "1", "--json"]
    return len(json.loads(subprocess.check_output(command))["devices"])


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


steps = {"attach": attach, "profile": profile, "both": lambda: profile(attach), "fault": fault}
print(*(f"{step}={steps[step]()}" for step in sys.argv[2:]))
