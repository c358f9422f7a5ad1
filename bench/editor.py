"""What an editor waits for after a stop, and when its views scroll."""

import statistics
import time
from argparse import Namespace
from collections.abc import Callable
from functools import partial

from bench.reports import full_gpu_dump
from bench.tools import PROGRAMS, ROOT, WARPSIGHT, running, show
from tests.support.dap import FOCUS, Editor

SMALL_TARGET, FULL_TARGET, VIEW_TARGET = 0.15, 0.6, 0.1
RUNS = 5


def seconds_for(work: Callable[[], object]) -> float:
    start = time.monotonic()
    work()
    return time.monotonic() - start


def time_stop(editor: Editor, request: str, **arguments: object) -> tuple[float, float]:
    """The seconds from the request to the stopped event, and from there to the last answer."""

    def read() -> None:
        threads, frames = editor.ask("threads")["threads"], editor.stack()
        if len(threads) < 2 or not frames:
            raise RuntimeError(f"the GPU has stopped without threads: {threads}")
        editor.unfold(editor.scope(frames[0]))

    return seconds_for(lambda: editor.move(request, **arguments)), seconds_for(read)


def show_stops(work: str, runs: list[tuple[float, float]], target: float) -> None:
    total, reading = statistics.median(map(sum, runs)), statistics.median(run[1] for run in runs)
    result = f"{total:.3f} s, of which {reading:.3f} s after the event"
    show(f"To threads, stack and locals: {work}", result, f"under {target} s", total < target)


def show_views(editor: Editor, where: str) -> None:
    def page(**query: object) -> int:
        return int(editor.ask("warpsight/info", page="warps", count=60, **query)["total"])

    def click(lane: int) -> None:
        editor.ask("changeCudaFocus", focus={"type": "hardware", "lane": lane})
        page()

    first, warps = seconds_for(page), page()
    times = {
        "first page": first,
        "scrolling": statistics.median(seconds_for(partial(page, start=warps * n // RUNS)) for n in range(RUNS)),
        "a filter": statistics.median(seconds_for(partial(page, filter=f"sm {n}")) for n in range(RUNS)),
        "a click": statistics.median(seconds_for(partial(click, n + 1)) for n in range(RUNS)),
    }
    result = "; ".join(f"{name} {seconds * 1000:.0f} ms" for name, seconds in times.items())
    show(f"Warp Info, {warps:,} warps, {where}", result, f"under {VIEW_TARGET} s", max(times.values()) < VIEW_TARGET)


def live(_: Namespace) -> None:
    with Editor([WARPSIGHT, "dap"]) as editor:
        editor.begin("launch", program=str(PROGRAMS / "debuggee"), args=["flow"], stopAtEntry=True)
        editor.move("configurationDone")
        show_stops("from next, small kernel", [time_stop(editor, "next") for _ in range(RUNS)], SMALL_TARGET)
    with running([WARPSIGHT, "run", "--", PROGRAMS / "hangs", "full", 60]) as program:
        program.read_until("ready")
        with Editor([WARPSIGHT, "dap"]) as editor:
            editor.begin("attach", processId=program.pid, stopOnAttach=True)
            editor.move("configurationDone")
            runs: list[tuple[float, float]] = []
            while len(runs) < RUNS:
                editor.ask("continue", threadId=FOCUS)
                time.sleep(0.5)
                runs.append(time_stop(editor, "pause"))
            show_stops("from pause, full GPU", runs, FULL_TARGET)
            show_views(editor, "live")


def dumps(options: Namespace) -> None:
    small, full = ROOT / "tests/fixtures/values.core.gz", full_gpu_dump(options)
    for name, path, target in (("a small kernel", small, SMALL_TARGET), ("a full GPU", full, FULL_TARGET)):
        openings: list[float] = []
        runs: list[tuple[float, float]] = []
        for _ in range(RUNS):
            with Editor([WARPSIGHT, "dap"]) as editor:
                openings.append(seconds_for(partial(editor.begin, "attach", dump=str(path))))
                runs.append(time_stop(editor, "configurationDone"))
        show_stops(f"a dump of {name}, after {statistics.median(openings):.2f} s to open it", runs, target)
    with Editor([WARPSIGHT, "dap"]) as editor:
        editor.begin("attach", dump=str(full))
        time_stop(editor, "configurationDone")
        show_views(editor, "in a dump")
