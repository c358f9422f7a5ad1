"""What the link, the sync and the monitor cost. They run on the stand-in driver, so they need no GPU."""

import json
import lzma
import os
import signal
import statistics
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch

from bench.slow_link import measured_round_trip, slow_link_to
from bench.tools import BUILD, ROOT, WARPSIGHT, Command, Program, measure, median_seconds, running, show

ROUND_TRIP = 0.05
FIXTURES = ROOT / "tests/fixtures"
STANDIN_PROGRAM = BUILD / "tests/standin_program"
FILES = 10_000
PROCESSES, CLIENTS = 500, 20


@contextmanager
def paired_monitor(work: Path, **variables: str) -> Iterator[Program]:
    """Its names are `near`, and `far` for the same one behind a slow link."""
    variables |= {"XDG_STATE_HOME": str(work / "state"), "STANDIN_DIR": str(work)}
    variables |= {"LD_LIBRARY_PATH": str(BUILD / "tests/standin"), "STANDIN_DUMP": str(FIXTURES / "calls.core.gz")}
    with patch.dict(os.environ, variables), running([WARPSIGHT, "monitor", "--listen", "0"]) as monitor:
        port = int(monitor.read_until("Listening on").split(":")[1].split(",")[0])
        for name, way_in in (("near", port), ("far", slow_link_to(port, ROUND_TRIP))):
            code = json.loads(measure([WARPSIGHT, "pair", "--json"]).output)["code"]
            measure([WARPSIGHT, "pair", way_in, code, "--name", name])
        yield monitor


def seconds_for_step(where: Command) -> float:
    """The moves are those of the tape `step`, which a real GPU recorded."""
    commands = ["set step-moves warp", "tbreak flow if @blockIdx(0) && @threadIdx(1)", "continue"]
    words = [word for command in commands for word in ("-ex", command)]
    times = []
    with running([WARPSIGHT, "run", "--wait-for-debugger", "--", STANDIN_PROGRAM]) as program:
        program.read_until("waits for a debugger")
        with running([WARPSIGHT, "attach", *where, "--json", *words, program.pid]) as debugger:
            debugger.read_until('"command":"continue"')
            for _ in range(34):
                time.sleep(ROUND_TRIP)  # As a user would. Steps in a row find the cores awake, but only locally.
                start = time.monotonic()
                print("step", file=debugger.process.stdin, flush=True)
                if error := json.loads(debugger.read_until('"command":"step"'))["error"]:
                    raise RuntimeError(error)
                times.append(time.monotonic() - start)
            debugger.process.communicate(timeout=30)
    return statistics.mean(times)


def link(options: Namespace) -> None:
    ways: tuple[Command, Command] = ([], ["--host", "far"])
    with paired_monitor(options.work), running([WARPSIGHT, "run", "--", STANDIN_PROGRAM]) as program:
        program.read_until("ready")
        local, far = (
            median_seconds([measure([WARPSIGHT, "report", program.pid, *way], "three_callers") for _ in range(9)])
            for way in ways
        )
    result = f"{far - local:.2f} s more ({far:.2f} s; local {local:.2f} s)"
    show("Report over 50 ms of round trip, stand-in", result, "at most 0.4 s more", far - local <= 0.4)

    tape = options.work / "tape"
    tape.write_bytes(lzma.decompress((FIXTURES / "tapes/step.xz").read_bytes()))
    with paired_monitor(options.work, STANDIN_TAPE=str(tape)):
        local, far = (statistics.median(seconds_for_step(way) for _ in range(3)) for way in ways)
    trip = measured_round_trip(ROUND_TRIP)
    trips = (far - local) / trip
    result = f"{trips:.2f} round trips of {trip * 1000:.1f} ms more ({far * 1000:.1f} ms; local {local * 1000:.1f} ms)"
    show(
        "Step over 50 ms of round trip, from a tape", result, "one round trip more, and a tenth for noise", trips <= 1.1
    )


def sync(options: Namespace) -> None:
    source = options.work / "source"
    for number in range(FILES):
        path = source / f"folder{number // 100}/file{number}.cu"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(os.urandom(2048))
    ours: Command = [WARPSIGHT, "sync", source, "--host", "near", "--to", options.work / "ours"]
    rsync: Command = ["rsync", "-a", f"{source}/", options.work / "theirs"]
    with paired_monitor(options.work):
        measure(ours, "Sent 10,000 of")
        measure(rsync)
        turns = [(measure(ours, "Sent 0 of"), measure(rsync)) for _ in range(15)]
    mine, theirs = (median_seconds(runs) for runs in zip(*turns, strict=True))
    show(f"Sync of {FILES:,} unchanged files", f"{mine:.3f} s; rsync {theirs:.3f} s", "no slower", mine <= theirs)


def megabytes_of(pid: int) -> float:
    """Its share of each page, so that a sum counts shared code once."""
    return int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0]) * 1024 / 1e6


def cpu_seconds_of(pid: int) -> float:
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def idle_monitor(options: Namespace) -> None:
    idle_seconds = 10
    with paired_monitor(options.work) as monitor, ExitStack() as stack:
        for _ in range(PROCESSES):
            program = stack.enter_context(running([WARPSIGHT, "run", "--", STANDIN_PROGRAM, "survive"]))
            program.read_until("ready")
            program.process.send_signal(signal.SIGUSR1)  # It then sleeps, and keeps its context.
        for _ in range(CLIENTS):
            client: Command = [WARPSIGHT, "run", "--host", "near", "--", "sh", "-c", "echo ready; exec cat"]
            stack.enter_context(running(client)).read_until("ready")
        time.sleep(4)
        connections = list(map(int, Path(f"/proc/{monitor.pid}/task/{monitor.pid}/children").read_text().split()))
        before = [cpu_seconds_of(pid) for pid in (monitor.pid, *connections)]
        time.sleep(idle_seconds)
        own, *theirs = (cpu_seconds_of(pid) - was for pid, was in zip((monitor.pid, *connections), before, strict=True))
        alone, in_all = megabytes_of(monitor.pid), sum(map(megabytes_of, (monitor.pid, *connections)))
        listed = json.loads(measure([WARPSIGHT, "ps", "--json"]).output)["processes"]
    counts = sum(row["attachable"] for row in listed), len(connections)
    if counts != (PROCESSES, CLIENTS):
        raise RuntimeError(f"there were {counts[0]} attachable processes and {counts[1]} connections")
    work = f"Monitor with {PROCESSES} stand-in processes and {CLIENTS} clients"
    show(work, f"{in_all:.0f} MB; {alone:.0f} MB without its connections", "under 50 MB", in_all < 50)
    result = f"{own * 1000:.1f} ms; its connections' heartbeats {sum(theirs) * 1000:.0f} ms"
    show(f"Its CPU time in {idle_seconds} idle seconds", result, "none", own == 0)
