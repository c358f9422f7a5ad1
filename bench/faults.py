"""The time from launching a faulting kernel to its report, and to the program's error."""

import statistics
import struct
import sys
import time
from argparse import Namespace

from bench.tools import PROGRAMS, ROOT, WARPSIGHT, Command, measure, median_seconds, running, show


def seconds_to_report_and_error(options: Namespace, command: Command, error: str, runs: int) -> tuple[float, float]:
    reports, errors = [], []
    for _ in range(runs):
        with running([WARPSIGHT, "run", "--snapshot-dir", options.work, "--", *command]) as program:
            launched = program.number_after("launched:")
            program.read_until("GPU fault")
            reports.append(time.time() - launched)
            program.read_until(error)
            errors.append(time.time() - launched)
            program.let_finish()
    return statistics.median(reports), statistics.median(errors)


def nvdisasm_seconds(options: Namespace) -> float:
    """Its time for one instruction, which no report that shows an instruction can beat."""
    (options.work / "nop").write_bytes(struct.pack("<QQ", 0x7918, 0xFC00000000000))
    return median_seconds([measure(["nvdisasm", "-b", "SM90a", options.work / "nop"], "NOP") for _ in range(3)])


def faults(options: Namespace) -> None:
    floor = nvdisasm_seconds(options)
    cases: list[tuple[str, Command, str, int, float]] = [
        ("small program", [PROGRAMS / "faults", "load"], "cudaErrorIllegalAddress", 5, 0.5),
        ("small program, an assert", [PROGRAMS / "faults", "assert"], "cudaErrorAssert", 5, 0.5),
        ("PyTorch, an assert", [sys.executable, ROOT / "tests/programs/torch_job.py", "fault"], "Traceback", 1, 1.5),
        ("full GPU", [PROGRAMS / "faults", "crowded"], "cudaErrorIllegalAddress", 3, 1.5),
    ]
    for name, command, text, runs, target in cases:
        report, error = seconds_to_report_and_error(options, command, text, runs)
        result = f"{error:.2f} s; the report {report:.2f} s; nvdisasm alone {floor:.2f} s"
        show(f"Fault to the program's error, {name}", result, f"{target} s", error <= target)
