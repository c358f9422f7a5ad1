"""A healthy trainer that spends most of its time making its input. It runs for half a minute."""

import time

import torch


def make_batch():
    end = time.monotonic() + 0.04
    while time.monotonic() < end:  # @input
        pass
    return torch.randn(256, 1024)


model = torch.nn.Sequential(*[torch.nn.Linear(1024, 1024) for _ in range(6)]).cuda()
optimizer = torch.optim.SGD(model.parameters(), 1e-4)
for step in range(700):
    loss = model(make_batch().cuda()).square().mean()
    loss.backward()
    optimizer.step()
    loss.item()
    if step == 3:
        print("ready", flush=True)
