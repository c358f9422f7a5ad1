"""What the ledger of collectives costs, and the merge of a large job's ledgers, which needs no GPU."""

import json
import tempfile
from argparse import Namespace
from pathlib import Path

from bench.jobs import RANKS_ON_NODE, Json, SimulatedJob, write_answer
from bench.overhead import DEFAULT, TRAINER, Way, compare
from bench.tools import WARPSIGHT, measure, median_seconds, show

STAGES, KEPT, TIMES, AHEAD = 8, 1024, 32, 60
SIZES = (16_384, 163_840)
ODD_RANK = 41


def call(kind: str, line: int, peer: int | None = None) -> Json:
    place = f"layers.py:{line} from model.py:210 from train.py:88"
    return {"kind": kind, "count": 1 << 20, "type": "bfloat16", "peer": peer, "stream": 1, "place": place}


def ledger(stage: int, copies: int, is_odd: bool) -> Json:
    """Of the tensor, data and pipeline groups. All have queued 60 calls that wait for the odd rank or its group."""
    behind = AHEAD if is_odd else 0
    neighbours = [peer for peer in (stage - 1, stage + 1) if 0 <= peer < STAGES]
    transfers = [call(kind, 9, peer) for peer in neighbours for kind in ("send", "receive")]
    tensor = {
        "size": RANKS_ON_NODE,
        "collectives": 50_000 - behind,
        "calls": [call("all-reduce", n) for n in range(20)],
    }
    data = {"size": copies, "collectives": 5_000 - is_odd, "calls": [call("reduce-scatter", 30)]}
    peers = [{"peer": peer, "sends": 4_000, "receives": 4_000} for peer in neighbours]
    pipeline = {"size": STAGES, "collectives": 0, "peers": peers, "calls": transfers}
    groups: list[Json] = [tensor, data, pipeline]
    for group in groups:
        group["recent"] = [(group["collectives"] + n) % len(group["calls"]) for n in range(KEPT)]
    return {"communicators": groups, "unfinished": [] if is_odd else [0] * AHEAD + [1]}


def save_answers(folder: Path, size: int) -> None:
    job, nodes = SimulatedJob(size), size // RANKS_ON_NODE
    samples = {is_odd: json.dumps(report, separators=(",", ":")) for is_odd, report in job.reports.items()}
    texts = {
        2 * stage + is_odd: json.dumps(ledger(stage, nodes // STAGES, is_odd), separators=(",", ":"))
        for stage in range(STAGES)
        for is_odd in (False, True)
    }
    times = [1_800_000_000_000 + 10 * n for n in range(TIMES)]
    for node in range(nodes):
        copy, stage = divmod(node, STAGES)
        bins: dict[bool, list[Json]] = {}
        for slot in range(RANKS_ON_NODE):
            rank = node * RANKS_ON_NODE + slot
            memberships = [
                {"id": 3 * node, "rank": slot, "times": times},
                {"id": 3 * (stage * RANKS_ON_NODE + slot) + 1, "rank": copy, "times": times},
                {"id": 3 * (copy * RANKS_ON_NODE + slot) + 2, "rank": stage, "times": []},
            ]
            own = {"calls": 2 * stage + (rank == ODD_RANK), "memberships": memberships, "seconds_since_call": 300}
            bins.setdefault(rank == ODD_RANK, []).append(job.member(rank) | {"ledger": own})
        write_answer(folder, node, bins, samples, {2 * stage + is_odd: texts[2 * stage + is_odd] for is_odd in bins})


def ledger_cost(_: Namespace) -> None:
    """The whole agent is compared with none, so this is more than the ledger's own share."""
    compare("Small all-reduces", [*TRAINER, "reduces"], [Way(DEFAULT, "", 0.01)], batches=2, processes=4)


def simulated_ledgers(options: Namespace) -> None:
    results = []
    for size in SIZES:
        with tempfile.TemporaryDirectory(dir=options.work) as work:
            save_answers(Path(work), size)
            nodes = ["--hosts", f"n[0-{size // RANKS_ON_NODE - 1}]", "--via", f"exec cat {work}/{{host}} #"]
            verdict = f"Rank {ODD_RANK} on n5 has made 49,940 collectives"
            runs = [measure([WARPSIGHT, "job", "report", *nodes], verdict) for _ in range(3)]
        results.append((median_seconds(runs), max(run.megabytes for run in runs)))
    (seconds, megabytes), (more_seconds, more_megabytes) = results
    result = f"{seconds:.1f} s, {megabytes:.0f} MB"
    show(f"Merge of {SIZES[0]:,} ranks' ledgers", result, "5 s and 500 MB", seconds <= 5 and megabytes <= 500)
    growth = max(more_seconds / seconds, more_megabytes / megabytes)
    result = f"{more_seconds:.1f} s, {more_megabytes:.0f} MB; {growth:.1f}x"
    show(f"The same for {SIZES[1]:,}", result, "linear: 10x, and a tenth for noise", growth <= 11)
