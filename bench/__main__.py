"""Measures warpsight against its targets, and prints a Markdown table. Most benchmarks need a GPU."""

import argparse
import signal
import sys
import tempfile
from pathlib import Path

from bench import checks, corpus, debugger, editor, faults, jobs, ledgers, overhead, remote, reports, unprepared
from bench.bystanders import gpu_users, wait_for_free_gpu

BENCHMARKS = {
    "pytorch": reports.pytorch,
    "healthy": reports.healthy,
    "full-gpu": reports.full_gpu,
    "dump": reports.dump,
    "faults": faults.faults,
    "overhead": overhead.overhead,
    "training": overhead.training,
    "gpt2": overhead.gpt2,
    "check-memory": checks.memory,
    "check-nan": checks.nan,
    "corpus": corpus.corpus,
    "steps": debugger.steps,
    "by-coordinates": debugger.by_coordinates,
    "by-variable": debugger.by_variable,
    "watch": debugger.watch,
    "stats": debugger.stats,
    "editor": editor.live,
    "editor-dump": editor.dumps,
    "ps": unprepared.ps,
    "inject": unprepared.inject,
    "link": remote.link,
    "sync": remote.sync,
    "monitor": remote.idle_monitor,
    "job": jobs.real_ranks,
    "job-merge": jobs.simulated_ranks,
    "ledger-cost": ledgers.ledger_cost,
    "ledger-merge": ledgers.simulated_ledgers,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(BENCHMARKS)}; all by default")
    parser.add_argument(
        "--dump", type=Path, help="a dump of a full GPU, plain or .xz; with it, the dump rows need no GPU"
    )
    parser.add_argument("--floor", type=Path, help="a folder with a bare Debugger API client: see docs/performance.md")
    options = parser.parse_args()
    if unknown := set(options.names) - set(BENCHMARKS):
        parser.error(f"there is no benchmark {unknown.pop()}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Programs that were left would spoil later figures.
    print("| Work | Measured | Target | |\n| --- | --- | --- | --- |")
    failures = []
    from_the_start = set(gpu_users())
    with tempfile.TemporaryDirectory() as work:
        options.work = Path(work)
        for name in options.names or BENCHMARKS:
            try:
                wait_for_free_gpu(name, from_the_start)
                BENCHMARKS[name](options)
            except RuntimeError as error:
                failures.append(f"{name}: {error}")
    if failures:
        sys.exit("\n".join(failures))


if __name__ == "__main__":
    main()
