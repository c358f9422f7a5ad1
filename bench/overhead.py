"""What the agent costs a program that launches empty kernels as fast as it can."""

import os
import statistics
from argparse import Namespace

from bench.tools import PROGRAMS, WARPSIGHT, Command, Program, measure, running, show

ROUNDS = 7
SLICES = 3


def rate_of(program: Program, slices: int = SLICES) -> float:
    return statistics.median(program.number_after("rate:") for _ in range(slices))


def overhead(_: Namespace) -> None:
    # One core for every run: the rate differs more between cores than the target allows.
    worker: Command = ["taskset", "-c", max(os.sched_getaffinity(0)), PROGRAMS / "worker", "rate", 30]
    ways: dict[str, Command] = {"no agent": worker, "no agent, again (the noise)": worker}
    ways |= {
        f"--on-fault {mode}": [WARPSIGHT, "run", "--on-fault", mode, "--", *worker]
        for mode in ("off", "report", "hold")
    }
    rates: dict[str, list[float]] = {way: [] for way in ways}
    after_detach = []
    for _round in range(ROUNDS):
        for way, command in ways.items():
            with running(command) as program:
                rates[way].append(rate_of(program))
                if way == "--on-fault report":
                    measure([WARPSIGHT, "report", program.pid])
                    rate_of(program)  # These slices overlap the attach.
                    after_detach.append(rate_of(program))
    base = statistics.median(rates.pop("no agent"))
    for way, samples in (rates | {"after a detach": after_detach}).items():
        rate = statistics.median(samples)
        result = f"{rate:,.0f} a second against {base:,.0f}: {rate / base - 1:+.1%}"
        show(f"Empty launches, {way}", result, "under 1% slower", rate / base > 0.99)
