"""What `--check` costs in time and in GPU memory, beside the tools that people use in its place."""

import re
import statistics
from argparse import Namespace
from contextlib import ExitStack
from dataclasses import dataclass

from bench.overhead import TRAINER, TURNS, pin_to_one_core, rate_of
from bench.tools import WARPSIGHT, Command, running, show


@dataclass(frozen=True)
class Cost:
    seconds: float  # For a step.
    closing: str


def costs_of(mode: str, *prefixes: Command, turns: int = TURNS) -> list[Cost]:
    """One process for each, since one may take a third of the GPU's memory. They take turns, as in overhead.py."""
    with ExitStack() as stack:
        programs = [stack.enter_context(running([*prefix, *TRAINER, mode])) for prefix in prefixes]
        for program in programs:
            program.read_until("ready")
            pin_to_one_core(program)
        rates = zip(*([rate_of(program) for program in programs] for _ in range(turns)), strict=True)
        return [
            Cost(1 / statistics.median(own), program.process.communicate(timeout=60)[0])
            for program, own in zip(programs, rates, strict=True)
        ]


def checking(checks: str) -> Command:
    return [WARPSIGHT, "run", "--check", checks, "--"]


def show_ratio(work: str, cost: Cost, plain: Cost, most: float) -> None:
    if "had 0 findings." not in cost.closing:
        raise RuntimeError(f"{work} did not end clean: {cost.closing[-2000:]}")
    ratio, coverage = cost.seconds / plain.seconds, re.findall(r"(?:memory|nan): (\d.*)", cost.closing)[0]
    show(work, f"{ratio:.2f}x of {plain.seconds * 1000:.1f} ms; {coverage}", f"{most}x", ratio <= most)


def memory(_: Namespace) -> None:
    guarded, plain = costs_of("rate", checking("memory"), [])
    show_ratio("Launch-bound steps, --check memory", guarded, plain, 1.5)
    guarded, plain = costs_of("gpt2", checking("memory"), [])
    show_ratio("GPT-2 steps, --check memory", guarded, plain, 1.15)
    (sanitized,) = costs_of("gpt2", ["env", "PYTORCH_NO_CUDA_MEMORY_CACHING=1", "compute-sanitizer"], turns=1)
    ratio = sanitized.seconds / guarded.seconds
    show("The same under compute-sanitizer, with no pool", f"{ratio:.0f}x slower", "20x", ratio >= 20)


def nan(_: Namespace) -> None:
    scanned, plain, anomaly = costs_of("gpt2", checking("nan"), [], ["env", "DETECT_ANOMALY=1"])
    show_ratio("GPT-2 steps, --check nan", scanned, plain, 1.5)
    show("The same in PyTorch's anomaly mode", f"{anomaly.seconds / plain.seconds:.2f}x", "none", True)
