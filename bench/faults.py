"""The time from launching a faulting kernel to the first line of its report."""

import statistics
import struct
import sys
import time
from argparse import Namespace

from bench.reports import AS_THE_AGENT_ASKS, drivers_dump
from bench.tools import PROGRAMS, ROOT, WARPSIGHT, Command, measure, median_seconds, running, show


def seconds_to_report(options: Namespace, mode: str, command: Command, runs: int) -> float:
    times: list[float] = []
    while len(times) < runs:
        with running([WARPSIGHT, "run", "--on-fault", mode, "--snapshot-dir", options.work, "--", *command]) as program:
            launched = program.number_after("launched:")
            if "gave up its dump" in (line := program.read_until("GPU fault")):
                print(line.strip(), file=sys.stderr)
                continue
            times.append(time.time() - launched)
            program.read_until("snapshot saved")
    return statistics.median(times)


def nvdisasm_seconds(options: Namespace) -> float:
    """Its time for one instruction, which no report that shows an instruction can beat."""
    (options.work / "nop").write_bytes(struct.pack("<QQ", 0x7918, 0xFC00000000000))
    return median_seconds([measure(["nvdisasm", "-b", "SM90a", options.work / "nop"], "NOP") for _ in range(3)])


def faults(options: Namespace) -> None:
    floor = nvdisasm_seconds(options)
    for mode in ("report", "hold"):
        seconds = seconds_to_report(options, mode, [PROGRAMS / "faults", "load"], 5)
        show(
            f"Fault to report, small program, {mode}",
            f"{seconds:.2f} s; nvdisasm alone {floor:.2f} s",
            "0.5 s",
            seconds <= 0.5,
        )
    seconds = seconds_to_report(options, "report", [sys.executable, ROOT / "tests/programs/torch_job.py", "fault"], 1)
    show("Fault to report, PyTorch, report", f"{seconds:.2f} s", "1.5 s", seconds <= 1.5)

    seconds = seconds_to_report(options, "hold", [PROGRAMS / "faults", "crowded"], 3)
    show("Fault to report, full GPU, hold", f"{seconds:.2f} s", "1.5 s", seconds <= 1.5)
    seconds = seconds_to_report(options, "report", [PROGRAMS / "faults", "crowded"], 1)
    theirs = drivers_dump(options.work, AS_THE_AGENT_ASKS)[1]
    result = f"{seconds:.2f} s; the driver's dump of the same {theirs:.2f} s"
    show("Fault to report, full GPU, report", result, "that plus 0.5 s", seconds <= theirs + 0.5)
