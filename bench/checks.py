"""What `--check` costs in time and in GPU memory, beside the tools that people use in its place."""

import re
import statistics
from argparse import Namespace
from dataclasses import dataclass

from bench.overhead import TRAINER, rate_of
from bench.tools import WARPSIGHT, Command, running, show


@dataclass(frozen=True)
class Cost:
    seconds: float  # For a step.
    closing: str


def cost_of(mode: str, prefix: Command, turns: int = 15, **variables: str) -> Cost:
    """One process at a time, since each may take a third of the GPU's memory."""
    with running([*prefix, *TRAINER, mode], **variables) as program:
        program.read_until("ready")
        rate = statistics.median(rate_of(program) for _ in range(turns))
        return Cost(1 / rate, program.process.communicate(timeout=60)[0])


def checked(mode: str, checks: str) -> Cost:
    cost = cost_of(mode, [WARPSIGHT, "run", "--check", checks, "--"])
    if "had 0 findings." not in cost.closing:
        raise RuntimeError(f"--check {checks} did not end clean: {cost.closing[-2000:]}")
    return cost


def show_ratio(work: str, cost: Cost, plain: Cost, most: float) -> None:
    ratio, coverage = cost.seconds / plain.seconds, re.findall(r"(?:memory|nan): (\d.*)", cost.closing)[0]
    show(work, f"{ratio:.2f}x of {plain.seconds * 1000:.1f} ms; {coverage}", f"{most}x", ratio <= most)


def memory(_: Namespace) -> None:
    show_ratio("Launch-bound steps, --check memory", checked("rate", "memory"), cost_of("rate", []), 1.5)
    guarded = checked("gpt2", "memory")
    show_ratio("GPT-2 steps, --check memory", guarded, cost_of("gpt2", []), 1.15)
    sanitized = cost_of("gpt2", ["compute-sanitizer"], turns=1, PYTORCH_NO_CUDA_MEMORY_CACHING="1")
    ratio = sanitized.seconds / guarded.seconds
    show("The same under compute-sanitizer, with no pool", f"{ratio:.0f}x slower", "20x", ratio >= 20)


def nan(_: Namespace) -> None:
    plain = cost_of("gpt2", [])
    show_ratio("GPT-2 steps, --check nan", checked("gpt2", "nan"), plain, 1.5)
    ratio = cost_of("gpt2", [], turns=3, DETECT_ANOMALY="1").seconds / plain.seconds
    show("The same in PyTorch's anomaly mode", f"{ratio:.2f}x", "none", True)
