"""Breakpoints, steps and values: live with --gpu, and otherwise from tapes of what the driver replied then."""

import pytest

from tests.support.debugging import line, play

pytestmark = pytest.mark.alone

FLOW_TOTAL = 2 * sum(min(2 * (63 - me) + (6 if me % 2 else 1), 100) + 2 for me in range(64))


def lines(*marks):
    """ "twice+1" is the line after the one that is marked @twice."""
    return [line(mark[:-2]) + int(mark[-2:]) if mark[-1].isdigit() else line(mark) for mark in marks]


def assert_unchanged(lab, transcript):
    """A tape has no program, and so no result. There `play` checks that the driver was asked just what it was then."""
    if lab.is_gpu:
        assert transcript.total == FLOW_TOTAL


def place(answer):
    focus = answer["focus"]
    return focus["function"], focus["line"], focus["block"][0], focus["thread"][0]


def stack(answer):
    return [(frame["function"], frame["line"]) for frame in answer["frames"]]


INLINED = ("inlined", "inlined+1")
STEPPED_BY_CUDA_GDB = lines(
    *("call", "twice", "twice+1", "share", "barrier", "exchange", "branch", "odd"),
    *("bottom-1", "recurse", "bottom-1", "recurse", "bottom-1", "bottom", "unwind", "unwind", "join", *INLINED, "join"),
    *("loop-1", "loop", *INLINED, "loop") * 2,
    *("loop-1", "loop", *INLINED),
)


@pytest.mark.parametrize("script", ["step", "step-all"])
def test_step_visits_the_lines_that_cuda_gdb_does(lab, script):
    transcript = play(lab, script)
    assert place(transcript["continue"]) == ("flow", line("flow"), 0, 1)
    assert transcript.lines("step") == STEPPED_BY_CUDA_GDB
    assert {place(answer)[2:] for answer in transcript.all("step")} == {(0, 1)}
    assert_unchanged(lab, transcript)


def test_next_takes_its_block_over_a_barrier_and_leaves_other_blocks_frozen(lab):
    transcript = play(lab, "next")
    assert "pending" in transcript["break flow"]["text"][0]
    assert transcript.lines("next") == lines("call", "share", "barrier", "exchange", "branch", "even", "join")
    before, after = transcript["info warps"]["rows"], transcript["info cuda warps"]["rows"]
    assert [row["pc"] for row in after if row["block"][0] == 1] == [row["pc"] for row in before if row["block"][0] == 1]
    assert after[1]["location"].endswith(f":{line('exchange')}")
    assert [row["value"] for row in transcript["warpwatch value"]["rows"][:3]] == ["127", "130", "123"]
    assert place(transcript[f"until {line('result')}"]) == ("flow", line("result"), 0, 2)
    assert transcript.value("value") == "102"
    assert int(transcript["nexti"]["focus"]["pc"], 16) - int(transcript["stepi"]["focus"]["pc"], 16) == 16
    assert transcript["step 2"]["stop"]["reason"] == "thread-exit"
    assert_unchanged(lab, transcript)


def test_a_block_steps_together(lab):
    transcript = play(lab, "block")
    assert place(transcript["step"])[:2] == ("twice", line("twice"))
    assert transcript["finish"]["text"][-1] == "Value returned is $1 = 0"
    block = transcript["finish"]["focus"]["block"]
    moved = [row["location"].endswith(f":{line('call')}") for row in transcript["info warps"]["rows"]]
    assert moved == [row["block"] == block for row in transcript["info warps"]["rows"]]
    assert_unchanged(lab, transcript)


def test_conditions_log_points_and_temporary_breakpoints(lab):
    transcript = play(lab, "breakpoints")
    assert place(transcript["continue"]) == ("factorial", line("bottom"), 1, 33)
    recursion = [("factorial", line("bottom")), *[("factorial", line("recurse"))] * 2, ("flow", line("odd"))]
    assert stack(transcript["bt"]) == recursion
    watched, lanes = transcript["warpwatch n, threadIdx.x"]["rows"], transcript["info lanes"]["rows"]
    assert [row["threadIdx.x"] for row in watched] == [str(thread) for thread in range(32, 64)]
    assert [(row["diverged"], row["n"] == "1") for row in watched] == [(True, False), (False, True)] * 16
    assert [row["state"] for row in lanes] == ["diverged", "active"] * 16
    assert transcript.value("n") == "3"
    assert transcript["finish"]["text"][-1] == "Value returned is $2 = 6"
    assert "[block (1,0,0), thread (63,0,0)] me=63" in transcript["continue"]["text"]
    rows = {row["number"]: row for row in transcript["info breakpoints"]["rows"]}
    assert {number: row["places"] for number, row in rows.items()} == {1: 1, 2: 1, 3: 2}
    assert (rows[1]["hits"], rows[1]["where"]) == (0, f"twice<...> at debuggee.cu:{line('twice')}")
    assert stack(transcript["where"])[0] == ("clamped", line("inlined"))
    assert place(transcript["fin"])[0] == "flow"
    assert_unchanged(lab, transcript)


def test_values_are_read_in_every_frame_and_written(lab):
    transcript = play(lab, "values")
    assert stack(transcript["bt"]) == [
        ("store_at", line("store")),
        ("relay", line("relay")),
        ("values", line("values")),
    ]
    assert transcript.variables("info args")["depth"] == "4"
    relay, kernel = transcript.variables(index=0), transcript.variables(index=1)
    assert (relay["history"], relay["wide"]) == ("{3, 4, 5}", str(0x123456789A + 3))
    assert (kernel["small"], kernel["letter"], kernel["precise"]) == ("-9", "100 'd'", "0.375")
    assert transcript.variables("info args", 1)["settings"] == "{steps = 7, scale = 0.125}"
    expected = {
        "table": "{10, 20, 30, 40}",
        "weights": "{0.5, 1.5, -2.25}",
        "managed_total": "9",
        "*in_tile": "1",
        "small": "-7",
        "flags": "{ready = 1, level = -8, count = 1000}",
        "half = 0.1": "0.099975586",
        "tile[1][0] += 8": "9",
        "table[3] = 1": "1",
        "particle.id": "500",
        "mass": "4.5",
        "*(int*)0x7000000000": "<unreadable: no memory at 0x7000000000>",
    }
    assert {expression: transcript.value(expression) for expression in expected} == expected
    assert transcript["finish"]["text"][-1].endswith(" = 70")
    (context,) = transcript["info contexts"]["rows"]
    assert (context["preemptible"], context["watchdog"]) == (True, False)
    if lab.is_gpu:
        assert transcript.total > 1000000
