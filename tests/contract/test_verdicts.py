"""The cause of a hang, from a dump, from two looks at a live program, and from a snapshot of it."""

import pytest

from tests.support.lab import wait_until
from tests.support.scenarios import SCENARIOS, line_of

SOURCE = "tests/programs/deadlocks.cu"


@pytest.fixture(params=["dump", "live", "snapshot"])
def verdict_of(request, lab):
    def make(name, *kinds):
        """`kinds` are those of one look and of two."""
        if request.param == "dump" and lab.is_gpu:
            pytest.skip("dumps need no GPU, and ./dev test covers them")
        program = None if request.param == "dump" else lab.start(name, options=["--record", "on"]).wait_for("ready")
        seen = []

        def look():
            target = program.pid if program else SCENARIOS[name].dump
            if request.param == "snapshot":
                lab.command("snapshot", target, "-o", target := "taken.core.zst")
            seen.append(lab.json("report", target)["verdict"])
            assert len(seen) < 6, seen[-1]
            return seen[-1]["kind"] == kinds[-1 if request.param == "live" else 0] and seen[-1]

        verdict = wait_until(look, "the kernel to settle")
        assert verdict["looks"] == (2 if request.param == "live" else 1)
        verdict["has_global_memory"] = lab.is_gpu and request.param == "live"
        verdict["flag"] = lab.is_gpu and int(program.output.split()[1], 16)
        return verdict

    return make


def at(mark):
    return line_of(SOURCE, f"@{mark}")


def parties(verdict, role):
    def own_line(party):
        return next(frame["line"] for frame in party["frames"] if not frame["library"])

    return [(p["waiting_at"], p["barrier"], p["warp_indexes"], p["threads"], own_line(p)) for p in verdict[role]]


def test_a_group_that_arrives_twice_leaves_both_at_named_barriers(verdict_of):
    verdict = verdict_of("arrive-twice", "barrier-wait", "deadlock")
    assert parties(verdict, "waits") == [
        ("named-barrier", 2, [0, 1, 2, 3], 128, at("producer-waits")),
        ("named-barrier", 1, [4, 5, 6, 7], 128, at("consumer-waits")),
    ]
    assert (verdict["kernel"], verdict["line"], verdict["waiting_blocks"]) == ("arrive_twice", at("producer-waits"), 2)
    assert [party["barrier_threads"] for party in verdict["waits"]] == [256, 256]


def test_two_groups_that_share_a_barrier_id(verdict_of):
    assert parties(verdict_of("shared-id", "barrier-wait", "deadlock"), "waits") == [
        ("block-barrier", 0, [0, 1, 2, 3], 128, at("rejoin")),
        ("named-barrier", 3, [4, 5], 64, at("late-group")),
    ]


def test_half_a_warp_waits_for_the_half_that_polls(verdict_of):
    verdict = verdict_of("warp-sync", "polling")
    assert parties(verdict, "waits") == [("warp-sync", None, [0], 16, at("half-waits"))]
    assert parties(verdict, "awaited") == [("poll", None, [0], 16, at("half-polls"))]
    assert verdict["line"] == at("half-polls")


def test_a_spin_lock_shows_its_address_and_value(verdict_of):
    verdict = verdict_of("lock", "polling")
    assert parties(verdict, "awaited") == [("poll", None, [0], 1, at("lock"))]
    assert ("block-barrier", 0, [1], 32, at("behind-lock")) in parties(verdict, "waits")
    (lock,) = verdict["awaited"]
    assert (lock["space"], int(lock["address"], 16) % 256) == ("global", 4)
    assert lock["value"] == ("0x7" if verdict["has_global_memory"] else None)
    if verdict["flag"]:
        assert int(lock["address"], 16) == verdict["flag"] + 4
        assert next(f["line"] for f in lock["memory"]["allocated_at"] if not f["library"]) == at("flag")


def test_a_cluster_waits_for_one_of_its_blocks(verdict_of):
    verdict = verdict_of("cluster", "polling")
    assert parties(verdict, "waits") == [("cluster-barrier", None, [0, 1], 64, at("cluster-waits"))]
    assert parties(verdict, "awaited") == [("poll", None, [0, 1], 64, at("cluster-polls"))]
    assert verdict["awaited"][0]["block_idx"] == [1, 0, 0]


@pytest.mark.parametrize(
    ("name", "state"), [("arrival-short", (0, 5, 1, 0)), ("bytes-short", (0, 1, 0, 256)), ("wrong-phase", (1, 3, 3, 0))]
)
def test_an_mbarrier_shows_its_phase_and_what_is_pending(verdict_of, name, state):
    verdict = verdict_of(name, "mbarrier-wait")
    assert parties(verdict, "waits") == [("mbarrier", None, [0, 1], 64, at("mbarrier"))]
    fields = ("phase", "expected_arrivals", "pending_arrivals", "pending_bytes")
    assert verdict["waits"][0]["mbarrier"] == dict(zip(fields, state, strict=True))


def test_a_slow_kernel_is_not_called_a_deadlock(lab):
    program = lab.start("slow").wait_for("ready")
    for looks in "1212":
        assert lab.json("report", program.pid, "--looks", looks)["verdict"]["kind"] in ("running", "progressing")


def test_the_verdict_leads_the_text(lab):
    program = lab.start("arrive-twice").wait_for("ready")
    first = wait_until(
        lambda: (text := lab.command("report", program.pid).stdout).startswith("Deadlock") and text, "it"
    )
    assert first.splitlines()[0] == (
        "Deadlock in arrive_twice: "
        f"warps 0-3 of block (0,0,0) waiting on barrier 2 (for 256 threads) at deadlocks.cu:{at('producer-waits')}; "
        f"warps 4-7 of block (0,0,0) waiting on barrier 1 (for 256 threads) at deadlocks.cu:{at('consumer-waits')}."
    )
