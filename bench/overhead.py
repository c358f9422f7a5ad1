"""What the agent costs a program that launches kernels as fast as it can.

The rate drifts by several percent, far more than the targets allow. So many processes take turns on one core, for a
few milliseconds each, and each is compared with the others of the same turn.
"""

import os
import random
import re
import statistics
import sys
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from bench.tools import PROGRAMS, ROOT, WARPSIGHT, Command, Program, measure, running, show

TURNS = 15


@dataclass(frozen=True)
class Way:
    name: str
    options: str | None  # Of `warpsight run`; None for no agent.
    most_slowdown: float | None = None
    is_detached: bool = False


@dataclass(frozen=True)
class Sample:
    way: Way
    rate: float
    relative: float  # To the plain processes.
    megabytes: float


PLAIN = Way("no agent", None)
DEFAULT = "default options"
TRAINER: Command = [sys.executable, ROOT / "tests/programs/torch_origins.py"]


def rate_of(program: Program) -> float:
    assert program.process.stdin is not None
    print(file=program.process.stdin, flush=True)
    return program.number_after("rate:")


def resident_megabytes(program: Program) -> float:
    return int(re.findall(r"VmRSS:\s+(\d+)", Path(f"/proc/{program.pid}/status").read_text())[0]) * 1024 / 1e6


def pin_to_one_core(program: Program) -> None:
    for thread in os.listdir(f"/proc/{program.pid}/task"):
        with suppress(ProcessLookupError):  # The agent has brief threads.
            os.sched_setaffinity(int(thread), {max(os.sched_getaffinity(0))})


def one_batch(command: Command, ways: list[Way]) -> Iterator[Sample]:
    with ExitStack() as stack:
        started = {}
        for way in random.sample(ways, len(ways)):
            prefix: Command = [] if way.options is None else [WARPSIGHT, "run", *way.options.split(), "--"]
            started[stack.enter_context(running([*prefix, *command]))] = way
        for program, way in started.items():
            program.read_until("ready")
            if way.is_detached:
                measure([WARPSIGHT, "report", program.pid, "--gpu", "always", "--looks", 1])
            pin_to_one_core(program)
        turns = [{program: rate_of(program) for program in started} for _ in range(TURNS)]
        sizes = {program: resident_megabytes(program) for program in started}
    bases = [statistics.mean(rate for program, rate in turn.items() if started[program] == PLAIN) for turn in turns]
    for program, way in started.items():
        relative = statistics.median(turn[program] / base for turn, base in zip(turns, bases, strict=True))
        yield Sample(way, statistics.median(turn[program] for turn in turns), relative, sizes[program])


def compare(work: str, command: Command, ways: list[Way], batches: int, processes: int) -> dict[str, list[Sample]]:
    samples: dict[str, list[Sample]] = defaultdict(list)
    for _ in range(batches):
        for sample in one_batch(command, [PLAIN, *ways] * processes):
            samples[sample.way.name].append(sample)
    plain = samples[PLAIN.name]
    for way in ways:
        own = samples[way.name]
        change = statistics.mean(s.relative for s in own) - statistics.mean(s.relative for s in plain)
        error = sum(statistics.variance(s.relative for s in some) / len(some) for some in (own, plain)) ** 0.5
        result = (
            f"{change:+.1%} (standard error {error:.1%}) on {statistics.median(s.rate for s in plain):,.0f} a second"
        )
        target = "none" if way.most_slowdown is None else f"under {way.most_slowdown:.1%} slower"
        show(f"{work}, {way.name}", result, target, way.most_slowdown is None or change > -way.most_slowdown)
    return samples


def overhead(_: Namespace) -> None:
    ways = [
        Way(DEFAULT, ""),
        Way("after a detach", "", is_detached=True),
        Way("--record off", "--record off", 0.02),
        Way("--hang-timeout", "--hang-timeout 1h"),
    ]
    samples = compare("Empty launches", [PROGRAMS / "worker", "rate"], ways, batches=4, processes=4)
    with_agent, without = (statistics.median(s.megabytes for s in samples[name]) for name in (DEFAULT, PLAIN.name))
    show("The agent's memory after them", f"{with_agent - without:.1f} MB", "under 32 MB", with_agent - without < 32)


def training(_: Namespace) -> None:
    compare("Launch-bound PyTorch steps", [*TRAINER, "rate"], [Way(DEFAULT, "", 0.025)], batches=2, processes=8)


def gpt2(_: Namespace) -> None:
    compare("GPT-2 training steps", [*TRAINER, "gpt2"], [Way(DEFAULT, "", 0.01)], batches=1, processes=3)
