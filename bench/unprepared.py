"""Finding and attaching to programs that were started without warpsight."""

import json
import os
import signal
import statistics
import sys
import threading
from argparse import Namespace
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.reports import LIST_THREADS
from bench.tools import ROOT, WARPSIGHT, Command, Program, has_agent, measure, median_seconds, running, show

CROWD = 5000
ATTACHES = 100
BATCH = 20
AT_ONCE = 2


def ps(_: Namespace) -> None:
    """It needs no GPU. Where there is one, a CUDA process is among the crowd."""
    crowd = f"for i in $(seq {CROWD}); do sleep 120 & done; echo ready; wait"
    cuda = "import ctypes as c, time; d = c.CDLL('libcuda.so.1'); d.cuInit(0)\n"
    cuda += "d.cuDevicePrimaryCtxRetain(c.byref(c.c_void_p()), 0); print('ready', flush=True); time.sleep(120)"
    has_gpu = Path("/dev/nvidiactl").exists()
    user: Command = [WARPSIGHT, "run", "--", sys.executable, "-c", cuda] if has_gpu else ["echo", "ready"]
    with running(["sh", "-c", crowd]) as sleepers, running(user) as program:
        sleepers.read_until("ready")
        program.read_until("ready")
        count = sum(name.isdigit() for name in os.listdir("/proc"))
        runs = [measure([WARPSIGHT, "ps"], f"{program.pid}*" if has_gpu else "") for _ in range(9)]
        everything = median_seconds([measure([WARPSIGHT, "ps", "--all"], "sleep 120") for _ in range(3)])
    ours = median_seconds(runs)
    result = f"{ours:.3f} s (the slowest {max(run.seconds for run in runs):.3f} s); --all {everything:.2f} s"
    show(f"ps among {count:,} processes, on {os.cpu_count()} cores", result, "under 0.2 s", ours < 0.2)


class Trainers:
    """The other end of tests/programs/trainers.py."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._said: dict[str, dict[int, list[str]]] = defaultdict(dict)
        self._changed = threading.Condition()
        self._noise: list[str] = []
        program.read_until("ready")
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        assert self._program.process.stdout is not None
        for line in self._program.process.stdout:
            with self._changed:
                match line.split():
                    case [("warm" | "training" | "done" | "ended") as event, pid, *rest]:
                        self._said[event][int(pid)] = rest
                    case _:
                        self._noise.append(line)
                self._changed.notify_all()

    def _wait(self, event: str, pid: int) -> list[str]:
        with self._changed:
            self._changed.wait_for(lambda: pid in self._said[event] or pid in self._said["ended"], 45)
            if pid not in self._said[event]:
                raise RuntimeError(
                    f"trainer {pid} never said {event!r}: {self._said['ended'].get(pid)} {self._noise[-20:]}"
                )
            return self._said[event][pid]

    def start(self, count: int) -> list[int]:
        assert self._program.process.stdin is not None
        before = len(self._said["warm"])
        print("\n" * count, end="", file=self._program.process.stdin, flush=True)
        with self._changed:
            if not self._changed.wait_for(lambda: len(self._said["warm"]) == before + count, 45):
                raise RuntimeError(f"the trainers did not start: {self._noise[-20:]}")
            return list(self._said["warm"])[before:]

    def train(self, pid: int) -> None:
        os.kill(pid, signal.SIGUSR2)
        self._wait("training", pid)

    def stop(self, pid: int) -> None:
        os.kill(pid, signal.SIGUSR1)

    def digests(self, pid: int) -> list[str]:
        """Fails unless it ends well."""
        if (status := self._wait("ended", pid)) != ["0"]:
            raise RuntimeError(f"trainer {pid} ended with {status}: {self._noise[-20:]}")
        return self._wait("done", pid)[1:]


TRAINERS: Command = [sys.executable, ROOT / "tests/programs/trainers.py"]


def inject_into(trainers: Trainers, pid: int) -> tuple[float, bool]:
    """The seconds, and whether the engine confirmed its detach. The trainer's result is checked either way."""
    trainers.train(pid)
    if has_agent(pid):
        raise RuntimeError("the trainer has the agent already: run this outside 'warpsight env'")
    run = measure([WARPSIGHT, "report", "--inject", pid, "--json"], "paused_seconds")
    trainers.stop(pid)
    return run.seconds, json.loads(run.output)["paused_seconds"] is not None


def inject(_: Namespace) -> None:
    times: list[float] = []
    with running(TRAINERS) as program, ThreadPoolExecutor(AT_ONCE) as pool:
        trainers = Trainers(program)
        control, for_gdb = trainers.start(2)
        trainers.train(control)
        trainers.stop(control)
        (expected,) = trainers.digests(control)
        trainers.train(for_gdb)
        theirs = measure(["cuda-gdb", "-batch", "-p", for_gdb, *LIST_THREADS, "-ex", "detach"], "detached").seconds
        trainers.stop(for_gdb)
        changed = unconfirmed = 0
        while len(times) < ATTACHES:
            batch = trainers.start(BATCH)
            for seconds, is_confirmed in pool.map(lambda pid: inject_into(trainers, pid), batch):
                times.append(seconds)
                unconfirmed += not is_confirmed
            changed += sum(trainers.digests(pid) != [expected] for pid in batch)
            print(
                f"{len(times)} done, the slowest in {max(times):.2f} s, {changed} changed", file=sys.stderr, flush=True
            )
    result = f"median {statistics.median(times):.2f} s, slowest {max(times):.2f} s; cuda-gdb {theirs:.1f} s, "
    result += f"at least {theirs / max(times):.1f}x; no crash or hang, {changed} changed results"
    is_met = theirs / max(times) >= 5 and changed == 0
    show(f"{len(times)} reports with --inject, training PyTorch", result, "each 5x; no harm", is_met)
    if unconfirmed:
        raise RuntimeError(f"{unconfirmed} of {len(times)} engines did not confirm their detach in time")
