"""Steps, watchpoints, buffers and conditional breakpoints, beside cuda-gdb."""

import signal
import statistics
import threading
import time
from argparse import Namespace
from collections.abc import Sequence

from bench.tools import PROGRAMS, ROOT, WARPSIGHT, Command, end_session, running, show

SOURCE = ROOT / "tests/programs/debuggee.cu"
MARK = "echo @@mark\\n"


def with_commands(debugger: str, argument: str, commands: Sequence[str], program: str = "debuggee") -> Command:
    words = [word for command in commands for word in ("-ex", command)]
    launch: Command = [PROGRAMS / program, argument]
    if debugger == "cuda-gdb":
        return ["cuda-gdb", "-batch", "-ex", "set breakpoint pending on", *words, "--args", *launch]
    return [WARPSIGHT, "debug", "--batch", *words, "--", *launch]


def seconds_for_next(debugger: str) -> float:
    """The mean over one thread's way through the kernel: calls, recursion, a barrier, divergence and a loop."""
    count = 14
    commands = ["tbreak flow", "run", "cuda thread 1", MARK, *["next"] * count, MARK]
    with running(with_commands(debugger, "flow", commands)) as program:
        program.read_until("@@mark")
        start = time.monotonic()
        program.read_until("@loop")
        program.read_until("@@mark")
        seconds = time.monotonic() - start
        program.let_finish()
        return seconds / count


def seconds_to_reach(debugger: str, condition: str, patience: float) -> float | None:
    """From the debugger's start until it has printed the thread's value. None if that takes too long."""
    number = next(n for n, text in enumerate(SOURCE.read_text().splitlines(), 1) if text.endswith("@million"))
    start = time.monotonic()
    commands = [f"break debuggee.cu:{number} if {condition}", "run", "print i"]
    with running(with_commands(debugger, "million", commands)) as program:
        timer = threading.Timer(patience, end_session, (program.pid,))
        timer.start()
        try:
            program.read_until("$1 = 1000000")
            seconds = time.monotonic() - start
        except RuntimeError:
            if time.monotonic() - start < patience:
                raise
            return None
        finally:
            timer.cancel()
        program.let_finish()  # Killed now, it could leave its program stopped on the GPU.
        return seconds


def steps(_: Namespace) -> None:
    ours = statistics.median(seconds_for_next("warpsight") for _ in range(3))
    theirs = seconds_for_next("cuda-gdb")
    result = f"{ours * 1000:.0f} ms; cuda-gdb {theirs * 1000:.0f} ms ({theirs / ours:.1f}x)"
    show("next in a -G kernel", result, "3x", theirs >= 3 * ours)


def watch(_: Namespace) -> None:
    """From `continue` at the kernel's start until the write is shown."""
    times = []
    for _run in range(3):
        commands = ["tbreak flow", "run", "watch ring[40]", "set var ring[40] = -1", MARK, "continue"]
        with running(with_commands("warpsight", "flow", commands)) as program:
            program.read_until("@@mark")
            start = time.monotonic()
            program.read_until("ring[40] was -1, and is 80.")
            times.append(time.monotonic() - start)
            program.let_finish()
    seconds = statistics.median(times)
    show("watch on one block's shared memory", f"{seconds:.2f} s", "2 s", seconds <= 2)


def stats(_: Namespace) -> None:
    """One reading of 1 GiB to its end, and a second that Ctrl-C stops at its first sign of life."""
    count = 1 << 28
    commands = ["tbreak consume", "run", MARK, *[f"stats numbers[0]@{count}"] * 2]
    with running(with_commands("warpsight", str(count), commands, "large_buffer")) as program:
        program.read_until("@@mark")
        start = time.monotonic()
        program.read_until("Ctrl-C stops")
        silence = time.monotonic() - start
        program.read_until(f"[{count - 1}]")
        seconds = time.monotonic() - start
        program.read_until("Ctrl-C stops")
        start = time.monotonic()
        program.process.send_signal(signal.SIGINT)
        program.read_until("interrupted after")
        delay = time.monotonic() - start
        program.let_finish()
    result = f"{seconds:.1f} s; progress after {silence:.1f} s; Ctrl-C stops it in {delay * 1000:.0f} ms"
    show("stats on 1 GiB", result, "gives progress, and can be interrupted", silence < 3 and delay < 1)


def reach(kind: str, condition: str, factor: int) -> None:
    ours = seconds_to_reach("warpsight", condition, 120)
    if ours is None:
        raise RuntimeError(f"warpsight did not reach {condition}")
    patience = 1.1 * factor * ours
    theirs = seconds_to_reach("cuda-gdb", condition, patience)
    result = f"{ours:.1f} s; cuda-gdb " + (f"{theirs:.1f} s" if theirs else f"stopped after {patience:.0f} s")
    show(f"One thread of 4096 x 256, by {kind}", result, f"{factor}x", theirs is None or theirs >= factor * ours)


def by_coordinates(_: Namespace) -> None:
    reach("its coordinates", "blockIdx.x == 3906 && threadIdx.x == 64", 5)


def by_variable(_: Namespace) -> None:
    reach("a variable", "i == 1000000", 1)
