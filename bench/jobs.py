"""Reports for whole jobs: real ranks on one GPU, and simulated ones, which need no GPU."""

import json
import os
import statistics
import sys
import tempfile
import time
from argparse import Namespace
from collections import Counter
from pathlib import Path
from typing import Any

from bench.reports import HANG_SECONDS, LIST_THREADS
from bench.tools import ROOT, WARPSIGHT, Command, Run, measure, median_seconds, running, show

RANKS_ON_NODE = 8
ODD_RANK = 41
SMALL, LARGE = 4096, 40960
TURNS = 5
Json = dict[str, Any]


def time_job(launcher: int) -> tuple[float, list[int]]:
    """The seconds for a job report, and the ranks' pids."""
    time.sleep(HANG_SECONDS)
    runs = [measure([WARPSIGHT, "job", "report", launcher, "--json"], "groups") for _ in range(7)]
    reports = [json.loads(run.output) for run in runs]
    pids = {
        process["rank"]: process["pid"] for one in reports for group in one["groups"] for process in group["processes"]
    }
    ours, one_rank = (
        median_seconds(runs),
        median_seconds([measure([WARPSIGHT, "report", pids[0]], "nccl") for _ in range(3)]),
    )
    times = sorted(run.seconds for run in runs)
    result = f"{ours:.2f} s ({times[0]:.2f} to {times[-1]:.2f}); one rank {one_rank:.2f} s, {ours / one_rank:.1f}x"
    show(f"Job report, {len(pids)} PyTorch ranks on one GPU", result, "0.7 s", ours <= 0.7)
    wrong = [one["summary"] for one in reports if [odd["kind"] for odd in one["odd"]] != ["never-entered"]]
    result = " ".join([f"{len(wrong)} of {len(reports)}.", *wrong])
    show("Those that did not name the late rank alone", result, "none", not wrong)
    reasons = Counter(unread["reason"] for one in reports for unread in one["unread"])
    result = "; ".join(f"{count} times: {reason}" for reason, count in reasons.items()) or "none"
    show("Ranks that were not read", result, "none", not reasons)
    return ours, list(pids.values())


def time_cuda_gdb_in_turn(ours: float, pids: list[int]) -> None:
    times: list[float] = []
    for pid in pids:
        if sum(times) < 10 * ours:  # Past the target, the rest would only cost minutes.
            times.append(measure(["cuda-gdb", "-batch", "-p", pid, *LIST_THREADS, "-ex", "detach"], "detached").seconds)
    result = f"{sum(times):.0f} s for {len(times)} of them, {sum(times) / ours:.1f}x"
    show("The same, with cuda-gdb on each in turn", result, "10x", sum(times) >= 10 * ours)


def real_ranks(options: Namespace) -> None:
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", f"--nproc-per-node={RANKS_ON_NODE}"]
    job: Command = [WARPSIGHT, "run", "--", *torchrun, ROOT / "tests/programs/torch_ranks.py", options.work, "idle"]
    with running(job) as launcher:
        try:
            ready = 0
            while ready < RANKS_ON_NODE:
                ready += launcher.read_until("ready").count("ready")
            time_cuda_gdb_in_turn(*time_job(launcher.pid))
        finally:
            launcher.process.terminate()  # Only torchrun can end its ranks, which have sessions of their own.
            launcher.process.communicate(timeout=60)


def host_threads(count: int, depth: int, language: str) -> list[Json]:
    frames = [
        {"language": language, "function": f"torch::distributed::step_{n}", "file": f"/usr/lib/site/torch/part{n}.py"}
        | {"line": n + 1, "module": None, "offset": 0, "inlined": False, "library": n < depth - 3 or count > 1}
        for n in range(depth)
    ]
    thread = {"name": "python", "state": "blocked", "call": None, "call_seconds": None, "inferred": False}
    return [{"ids": [n], "frames": frames} | thread for n in range(count)]


def write_answer(
    folder: Path, node: int, bins: dict[bool, list[Json]], samples: dict[bool, str], ledgers: dict[int, str]
) -> None:
    """What a node sends, in the form of src/client/job/node_answer.cpp."""
    listed = [{"signature": int(is_odd), "members": members} for is_odd, members in bins.items()]
    start = json.dumps({"version": 1, "unread": [], "listed": [], "bins": listed, "ledgers": list(ledgers)})
    text = "\t".join([start, *(samples[is_odd] for is_odd in bins), *ledgers.values()])
    parts = [f"part {text[at : at + 900]}" for at in range(0, len(text), 900)]
    lines = [f"hello n{node}", *parts, f"end {len(text)}"]
    (folder / f"n{node}").write_text("".join(f"warpsight-job {node:016x} {line}\n" for line in lines))


class SimulatedJob:
    """Each report is a real dump's, with 120 made-up host frames. All ranks but one are in a kernel named as NCCL's."""

    def __init__(self, size: int) -> None:
        self.size = size
        waiting, stuck = (
            json.loads(measure([WARPSIGHT, "report", ROOT / f"tests/fixtures/{name}.core.gz", "--json"]).output)
            | {"host_threads": host_threads(1, 40, "python") + host_threads(8, 10, "native")}
            for name in ("calls", "stuck")
        )
        waiting["kernels"][0] |= dict.fromkeys(("name", "full_name"), "ncclDevKernel_AllReduce_Sum_bf16_RING_LL")
        self.reports = {False: waiting, True: stuck}

    def member(self, rank: int) -> Json:
        return {"rank": rank, "node": f"n{rank // RANKS_ON_NODE}", "pid": 1000 + rank, "job": "1", "size": self.size}

    def save_answers(self, folder: Path) -> Command:
        """A `cat` stands for the launcher on each node."""
        samples = {is_odd: json.dumps(report, separators=(",", ":")) for is_odd, report in self.reports.items()}
        for node in range(self.size // RANKS_ON_NODE):
            bins: dict[bool, list[Json]] = {}
            for rank in range(node * RANKS_ON_NODE, (node + 1) * RANKS_ON_NODE):
                bins.setdefault(rank == ODD_RANK, []).append(self.member(rank))
            write_answer(folder, node, bins, samples, {})
        return ["--hosts", f"n[0-{self.size // RANKS_ON_NODE - 1}]", "--via", f"exec cat {folder}/{{host}} #"]

    def save_reports(self, folder: Path) -> Command:
        own = {"process": "@process", "job": "@job"}
        texts = {is_odd: json.dumps(report | own, indent=2) for is_odd, report in self.reports.items()}
        for rank in range(self.size):
            member = self.member(rank)
            process = json.dumps({"pid": member["pid"], "host": member["node"], "command": "python train.py"})
            place = json.dumps({"id": "1", "rank": rank, "size": self.size, "launcher": "torchrun"})
            text = texts[rank == ODD_RANK].replace('"@process"', process, 1).replace('"@job"', place, 1)
            (folder / f"{rank}.json").write_text(text)
        return [folder]


def merge_in_turns(sources: dict[int, Command]) -> dict[int, list[Run]]:
    """The sizes take turns, as a machine's speed drifts by more than the growth that is looked for."""

    def merge(size: int) -> Run:
        waiting = f"while ranks 0-{ODD_RANK - 1},{ODD_RANK + 1}-{size - 1} wait"
        return measure([WARPSIGHT, "job", "report", *sources[size]], waiting)

    os.sync()  # Gigabytes that are being written or read back would measure the disk.
    for size in sources:
        merge(size)
    runs: dict[int, list[Run]] = {SMALL: [], LARGE: []}
    for size in ([SMALL] * (LARGE // SMALL) + [LARGE]) * TURNS:
        runs[size].append(merge(size))
    return runs


def simulated_ranks(options: Namespace) -> None:
    for source, save in {"nodes' answers": SimulatedJob.save_answers, "JSON files": SimulatedJob.save_reports}.items():
        with tempfile.TemporaryDirectory(dir=options.work) as work:
            folders = {size: Path(tempfile.mkdtemp(dir=work)) for size in (SMALL, LARGE)}
            runs = merge_in_turns({size: save(SimulatedJob(size), folder) for size, folder in folders.items()})
            read = {size: sum(path.stat().st_size for path in folders[size].iterdir()) / 1e6 for size in runs}
        # A median would drop the short runs' bad moments, and keep those within the long ones.
        seconds = {size: statistics.mean(run.seconds for run in runs[size]) for size in runs}
        megabytes = {size: max(run.megabytes for run in runs[size]) for size in runs}
        results = {
            size: f"{seconds[size]:.2f} s, {megabytes[size]:.0f} MB, for {read[size]:,.0f} MB of input" for size in runs
        }
        is_met = seconds[SMALL] < 2 and megabytes[SMALL] < 500
        show(f"Merge of {SMALL:,} simulated ranks, from {source}", results[SMALL], "under 2 s and 500 MB", is_met)
        growth = max(seconds[LARGE] / seconds[SMALL], megabytes[LARGE] / megabytes[SMALL])
        target = "linear: 10x, and a tenth for noise"
        show(f"The same for {LARGE:,}", f"{results[LARGE]}; {growth:.1f}x", target, growth <= 11)
