"""Reports and snapshots, beside cuda-gdb and the driver itself."""

import json
import lzma
import shutil
import statistics
import sys
import time
from argparse import Namespace
from functools import cache
from pathlib import Path

from bench.tools import PROGRAMS, ROOT, WARPSIGHT, Command, Run, measure, median_seconds, running, show

LIGHTWEIGHT = (
    "skip_nonrelocated_elf_images,skip_global_memory,skip_constbank_memory,skip_shared_memory,skip_local_memory"
)
# A hang is read at once only if it has lasted this long, as one that a user notices has.
HANG_SECONDS = 2.1
ONE_LOOK = ["--looks", "1"]
LIST_THREADS = ["-ex", "info cuda kernels", "-ex", "info cuda threads"]


def attachable(options: Namespace, command: Command) -> Command:
    """The command under `warpsight run`, with the floor's agent as well if there is one."""
    if options.floor:
        command = ["sh", "-c", 'LD_PRELOAD="$LD_PRELOAD:$0" exec "$@"', options.floor.resolve() / "agent.so", *command]
    return [WARPSIGHT, "run", "--", *command]


def floor_text(options: Namespace, pid: int) -> str:
    if not options.floor:
        return ""
    steps = ["identify", "call:cudbgApiInit:2", "init", "stub", "attached:10", "suspend", "census", "resume", "detach"]
    runs = [measure([options.floor / "engine", pid, *steps], "warps") for _ in range(3)]
    return f"; the driver's floor {median_seconds(runs):.2f} s"


def cuda_gdb_seconds(pid: int, kernel: str, runs: int) -> float:
    command: Command = ["cuda-gdb", "-batch", "-p", pid, *LIST_THREADS, "-ex", "detach"]
    return median_seconds([measure(command, kernel) for _ in range(runs)])


def show_second_look(once: list[Run], twice: list[Run]) -> None:
    added = median_seconds(twice) - median_seconds(once)
    show("What the second look adds to it", f"{added:.2f} s", "at most 0.5 s", added <= 0.5)


def pytorch(options: Namespace) -> None:
    job: Command = [sys.executable, ROOT / "tests/programs/torch_job.py", "hang", 90]
    with running(attachable(options, job)) as program:
        program.read_until("ready")
        time.sleep(HANG_SECONDS)
        runs = [measure([WARPSIGHT, "report", program.pid, *ONE_LOOK], "spin_kernel") for _ in range(5)]
        twice = [measure([WARPSIGHT, "report", program.pid], "spin_kernel") for _ in range(3)]
        floor = floor_text(options, program.pid)
        theirs = cuda_gdb_seconds(program.pid, "spin_kernel", 1)
    ours = median_seconds(runs)
    result = f"{ours:.2f} s (the first {runs[0].seconds:.2f} s); cuda-gdb {theirs:.1f} s, {theirs / ours:.1f}x{floor}"
    show("Report, hung PyTorch", result, "10x", theirs / ours >= 10)
    show_second_look(runs, twice)


def healthy(_: Namespace) -> None:
    with running([WARPSIGHT, "run", "--", sys.executable, ROOT / "tests/programs/slow_input.py"]) as program:
        program.read_until("ready")
        runs = [measure([WARPSIGHT, "report", program.pid, "--json"], "Not hung") for _ in range(7)]
    stops = sum(bool(json.loads(run.output)["devices"]) for run in runs)
    seconds = median_seconds(runs)
    result = f"{seconds:.2f} s; {stops} of {len(runs)} stopped the GPU"
    show("Report, healthy PyTorch", result, "0.3 s; none", seconds <= 0.3 and stops == 0)


@cache
def drivers_dump(work: Path) -> tuple[Path, float]:
    """The driver's own dump of a full GPU, and the seconds from the fault to its last byte."""
    dump = work / "driver.core"
    settings = {"CUDA_COREDUMP_FILE": str(dump), "CUDA_COREDUMP_GENERATION_FLAGS": LIGHTWEIGHT}
    with running([PROGRAMS / "faults", "crowded"], CUDA_ENABLE_COREDUMP_ON_EXCEPTION="1", **settings) as program:
        launched = program.number_after("launched:")
        program.process.wait(120)
    return dump, dump.stat().st_mtime - launched


def full_gpu(options: Namespace) -> None:
    snapshot = options.work / "full.core.zst"
    with running(attachable(options, [PROGRAMS / "hangs", "full", 60])) as program:
        program.read_until("ready")
        time.sleep(HANG_SECONDS)
        runs = [measure([WARPSIGHT, "report", program.pid, "--json", *ONE_LOOK], "fill_gpu") for _ in range(5)]
        twice = [measure([WARPSIGHT, "report", program.pid], "while it was watched") for _ in range(3)]
        snapshots = [measure([WARPSIGHT, "snapshot", program.pid, "-o", snapshot]) for _ in range(3)]
        floor = floor_text(options, program.pid)
        theirs = cuda_gdb_seconds(program.pid, "fill_gpu", 3)
    reports = [json.loads(run.output) for run in runs]
    threads = sum(group["threads"] for group in reports[0]["kernels"][0]["groups"])
    paused = statistics.median(report["paused_seconds"] for report in reports)
    ours = median_seconds(runs)
    result = f"{ours:.2f} s; cuda-gdb {theirs:.2f} s, {theirs / ours:.1f}x{floor}"
    show(f"Report, full GPU of {threads:,} threads", result, "2.5x", theirs / ours >= 2.5)
    show("The GPU's pause for it", f"{paused:.2f} s", "under 0.5 s", paused < 0.5)
    show_second_look(runs, twice)

    dump, theirs = drivers_dump(options.work)
    ours, megabytes = median_seconds(snapshots), snapshot.stat().st_size / 1e6
    their_size = dump.stat().st_size / 1e6
    result = f"{ours:.2f} s, {megabytes:.2f} MB; the driver {theirs:.1f} s, {their_size:.0f} MB, {theirs / ours:.1f}x"
    show("Snapshot, full GPU", result, "4x; under 5 MB", theirs / ours >= 4 and megabytes < 5)


def full_gpu_dump(options: Namespace) -> Path:
    path: Path = options.dump or drivers_dump(options.work)[0]
    if path.suffix == ".xz":
        with lzma.open(path) as packed, (options.work / "given.core").open("wb") as plain:
            shutil.copyfileobj(packed, plain)
        path = options.work / "given.core"
    return path


def dump(options: Namespace) -> None:
    path = full_gpu_dump(options)
    runs = [measure([WARPSIGHT, "report", path], "on GPU 0") for _ in range(5)]
    command: Command = ["cuda-gdb", "-batch", "-ex", f"target cudacore {path}", *LIST_THREADS]
    ours, theirs = median_seconds(runs), median_seconds([measure(command, "Kernel") for _ in range(2)])
    megabytes = max(run.megabytes for run in runs)
    result = f"{ours:.3f} s, {megabytes:.0f} MB; cuda-gdb {theirs:.2f} s, {theirs / ours:.0f}x"
    work = f"Report, dump of {path.stat().st_size / 1e6:.0f} MB"
    show(work, result, "20x; under 300 MB", theirs / ours >= 20 and megabytes < 300)
