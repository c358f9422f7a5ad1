"""Forks one PyTorch trainer for each line of its input, which spares each the import.

A trainer prints "warm PID" after its first round, and waits. From SIGUSR2 it prints "training PID" and repeats the
round until SIGUSR1. Then it prints "done PID ROUNDS DIGEST...", with each digest of the weights that a round has left.
"""

import hashlib
import os
import signal
import sys

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel


def say(*words):
    os.write(1, (" ".join(map(str, words)) + "\n").encode())


def train():
    signal.alarm(150)
    torch.manual_seed(0)
    place = {"device": "cuda", "dtype": torch.bfloat16}
    layer = torch.nn.TransformerEncoderLayer(256, 4, dropout=0, batch_first=True, **place)
    model = torch.nn.TransformerEncoder(layer, 4)
    batch, wanted = torch.randn(2, 8, 128, 256, **place)
    first = [weight.detach().clone() for weight in model.parameters()]

    def one_round():
        for weight, value in zip(model.parameters(), first, strict=True):
            weight.data.copy_(value)
        for _ in range(3):
            model.zero_grad()
            (model(batch) - wanted).square().mean().backward()
            for weight in model.parameters():
                weight.data.sub_(weight.grad, alpha=0.5)
        weights = torch.cat([weight.data.flatten() for weight in model.parameters()])
        return hashlib.sha1(weights.view(torch.int16).cpu().numpy()).hexdigest()[:12]

    with sdpa_kernel(SDPBackend.MATH):  # The others add in an order that varies.
        digests, rounds = {one_round()}, 0
        say("warm", os.getpid())
        signal.sigwait([signal.SIGUSR2])
        say("training", os.getpid())
        while rounds == 0 or signal.SIGUSR1 not in signal.sigpending():
            digests.add(one_round())
            rounds += 1
    say("done", os.getpid(), rounds, *digests)


def supervise():
    """A go-between for each trainer reports how it ended."""
    if (trainer := os.fork()) == 0:
        train()
        sys.exit(0)
    say("ended", trainer, os.waitstatus_to_exitcode(os.waitpid(trainer, 0)[1]))
    os._exit(0)


signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1, signal.SIGUSR2])
say("ready")
while os.read(0, 1):
    if os.fork() == 0:
        supervise()
