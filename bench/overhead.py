"""What the agent costs a program that launches empty kernels as fast as it can.

The rate drifts by several percent, far more than the target allows. So many processes take turns on one core, for a
few milliseconds each, and each is compared with the others of the same turn.
"""

import os
import random
import statistics
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack

from bench.tools import PROGRAMS, WARPSIGHT, Command, Program, measure, running, show

BATCHES = 8
PROCESSES = 3
TURNS = 15

PLAIN = "no agent"
DETACHED = "after a detach"
MODES = {PLAIN: None, "--on-fault report": "report", "--on-fault hold": "hold", DETACHED: "report"}


def rate_of(program: Program) -> float:
    assert program.process.stdin is not None
    print(file=program.process.stdin, flush=True)
    return program.number_after("rate:")


def one_batch() -> Iterator[tuple[str, float, float]]:
    """For each process: its way, its launches a second, and those relative to the plain processes."""
    with ExitStack() as stack:
        ways = {}
        for way, mode in random.sample(list(MODES.items()) * PROCESSES, len(MODES) * PROCESSES):
            prefix: Command = [WARPSIGHT, "run", "--on-fault", mode, "--"] if mode else []
            ways[stack.enter_context(running([*prefix, PROGRAMS / "worker", "rate"]))] = way
        for program, way in ways.items():
            program.read_until("ready")
            if way == DETACHED:
                measure([WARPSIGHT, "report", program.pid])
            os.sched_setaffinity(program.pid, {max(os.sched_getaffinity(0))})
        turns = [{program: rate_of(program) for program in ways} for _ in range(TURNS)]
    bases = [statistics.mean(rate for program, rate in turn.items() if ways[program] == PLAIN) for turn in turns]
    for program, way in ways.items():
        relative = statistics.median(turn[program] / base for turn, base in zip(turns, bases, strict=True))
        yield way, statistics.median(turn[program] for turn in turns), relative


def overhead(_: Namespace) -> None:
    rates: dict[str, list[float]] = defaultdict(list)
    changes: dict[str, list[float]] = defaultdict(list)
    for _batch in range(BATCHES):
        batch = list(one_batch())
        for way in MODES:
            rates[way] += [rate for own, rate, _ in batch if own == way]
            changes[way].append(statistics.mean(relative - 1 for own, _, relative in batch if own == way))
    for way in list(MODES)[1:]:
        change, error = statistics.mean(changes[way]), statistics.stdev(changes[way]) / BATCHES**0.5
        result = f"{change:+.1%} (standard error {error:.1%}) on {statistics.median(rates[PLAIN]):,.0f} a second"
        show(f"Empty launches, {way}", result, "under 1% slower", change > -0.01)
