"""starting_trainers.py COUNT AT_ONCE: forks COUNT healthy trainers, which load their kernels and take three steps.

It prints "started PID" for each, and "ended PID STATUS".
"""

import os
import signal
import sys

import torch
import torch._dynamo


def train():
    signal.alarm(60)
    torch.set_num_threads(1)
    model = torch.nn.Sequential(torch.nn.Linear(512, 2048), torch.nn.GELU(), torch.nn.Linear(2048, 512)).cuda()
    optimizer, batch = torch.optim.SGD(model.parameters(), lr=0.01), torch.randn(16, 512).cuda()
    for _ in range(3):
        (loss := (model(batch) - batch).pow(2).mean()).backward()
        optimizer.step()
    loss.item()


def wait_for_one():
    pid, status = os.wait()
    print("ended", pid, os.waitstatus_to_exitcode(status), flush=True)


count, at_once = map(int, sys.argv[1:])
for index in range(count):
    if index >= at_once:
        wait_for_one()
    if (pid := os.fork()) == 0:
        train()
        os._exit(0)
    print("started", pid, flush=True)
for _ in range(min(count, at_once)):
    wait_for_one()
