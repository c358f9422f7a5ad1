"""Starts programs and times commands."""

import os
import signal
import statistics
import subprocess
import tempfile
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("WARPSIGHT_BUILD", ROOT / "build"))
WARPSIGHT = BUILD / "bin/warpsight"
PROGRAMS = BUILD / "programs"

Command = Sequence[str | Path | int]


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float
    output: str


def measure(command: Command, expected: str = "") -> Run:
    """Runs a command to its end. It must succeed and print `expected`, so that a quick failure is never a result."""
    with tempfile.TemporaryFile("w+") as output:
        start = time.monotonic()
        process = subprocess.Popen(["timeout", "120", *map(str, command)], stdout=output, stderr=subprocess.STDOUT)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.monotonic() - start
        process.returncode = status
        output.seek(0)
        text = output.read()
    if status != 0 or expected not in text:
        raise RuntimeError(f"{command} failed: {text[-2000:]}")
    return Run(seconds, usage.ru_maxrss * 1024 / 1e6, text)


def median_seconds(runs: Sequence[Run]) -> float:
    return statistics.median(run.seconds for run in runs)


class Program:
    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self.process = process
        self.pid = process.pid

    def read_until(self, text: str) -> str:
        assert self.process.stdout is not None
        last_lines: deque[str] = deque(maxlen=20)
        for line in self.process.stdout:
            if text in line:
                return str(line)
            last_lines.append(line)
        raise RuntimeError(f"{self.process.args!r} ended without printing {text!r}:\n{''.join(last_lines)}")

    def let_finish(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self.process.communicate(timeout=20)

    def number_after(self, label: str) -> float:
        return float(self.read_until(label).split(label)[1])


def has_agent(pid: int) -> bool:
    return "libwarpsight-agent" in Path(f"/proc/{pid}/maps").read_text()


def end_session(leader: int) -> None:
    """Its process group is not enough, as cuda-gdb gives its program another."""
    with suppress(ProcessLookupError):
        os.killpg(leader, signal.SIGKILL)
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with suppress(ProcessLookupError):
            if os.getsid(pid) == leader:
                os.kill(pid, signal.SIGKILL)


@contextmanager
def running(command: Command, **variables: str) -> Iterator[Program]:
    with subprocess.Popen(
        [str(word) for word in command],
        env=os.environ | variables,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            yield Program(process)
        finally:
            end_session(process.pid)


def show(work: str, result: str, target: str, is_met: bool) -> None:
    print(f"| {work} | {result} | {target} | {'met' if is_met else 'MISSED'} |", flush=True)
