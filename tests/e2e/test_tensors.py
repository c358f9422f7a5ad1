"""Tensors, the backward pass and deep stacks: on a stand-in for PyTorch's libraries, and in real snapshots."""

import re
from pathlib import Path

import pytest

from tests.support.host import JOB, catch, lines_in, marks, start_job
from tests.support.scenarios import FIXTURES

# With version 1 of the details section, from PyTorch 2.11. They are never recorded again.
SNAPSHOTS = {
    "token": [
        "called from bad_token.py:16\n",
        "embedding at functional.py:2567\n    GPT2Model.forward at modeling_gpt2.py:569\n  > <module> at bad_token",
        "Argument 2:  float32[50257, 128], made at bad_token.py:10.\n",
        "int64[8, 64], made at bad_token.py:14. From 365 to 50300; the largest is at [5, 19].",
    ],
    "backward": [
        "illegal-address in NllLoss2DBackward0, called from backward_int32.py:12\n",
        "4,294,967,296 bytes before bfloat16[1025, 32768, 1, 64]",
        "a 32-bit index that has wrapped around",
        "order of the operators:\n  > <module> at backward_int32.py:9\n",
    ],
    "recycled": [
        "uses the same memory on stream default, from recycled_rows.py:17",
        "It was freed at recycled_rows.py:26 while this kernel was queued on another stream.",
        "Its memory went to int64[256], made at recycled_rows.py:17.",
    ],
}


def tensor_of(fault):
    return fault["arguments"][0]["memory"][0]["tensor"]


@pytest.mark.parametrize("how", ["empty", "strided", "resized"])
def test_an_argument_names_the_tensor_that_it_was_at_the_launch(lab, how):
    fault, text = catch(lab, "tensor_fault", how=how)
    tensor = tensor_of(fault)
    assert (tensor["type"], tensor["shape"], tensor["size"], tensor["given_to"]) == ("int32", [4, 24], 384, None)
    assert lines_in(tensor["made_at"], JOB)[1:2] == marks(JOB, "make")
    assert lines_in(tensor["freed_at"], JOB)[:1] == marks(JOB, "drop")
    assert "Argument 1:  int32[4, 24], made at job.py:" in text
    assert fault["memory"]["tensor"]["base"] == tensor["base"]


@pytest.mark.parametrize("waits", [False, True])
def test_a_tensor_that_is_reused_under_another_streams_kernel(lab, waits):
    fault, text = catch(lab, "tensor_fault", how="empty", made_on=0x6000, waits=waits)
    successor = tensor_of(fault)["given_to"]
    assert (successor and (successor["type"], successor["shape"])) == (None if waits else ("float32", [7]))
    assert [lines_in(other["frames"], JOB)[1:2] for other in fault["launch"]["beside"]] == (
        [] if waits else [marks(JOB, "fill")]
    )
    assert (f"It was freed at job.py:{marks(JOB, 'drop')[0]} while this kernel was queued" in text) != waits


def test_a_kernel_of_the_backward_pass_shows_its_call_its_node_and_its_forward_line(lab):
    fault, text = catch(lab, "backward")
    (site,) = fault["launch"]["sites"]
    assert site["autograd_node"] == "GatherBackward0"
    assert marks(JOB, "backward")[0] in lines_in(site["frames"], JOB)
    assert lines_in(site["forward_frames"], JOB)[1:2] == marks(JOB, "second-forward")
    assert "Its forward call, inferred" in text


def test_the_users_line_is_kept_under_any_depth_of_library_frames(lab):
    fault, text = catch(lab, "deep")
    assert lines_in(fault["launch"]["sites"][0]["frames"], JOB)[:1] == marks(JOB, "deep")
    assert re.search(r"\n    Block.forward at layers.py:7\n +7 \| def forward.*\n  > deep at job.py", text)
    assert "wrapper at" not in text


def test_100000_live_tensors_fit_and_the_report_counts_those_that_do_not(lab):
    def start(record):
        program = start_job(lab, "many_tensors", options=["--record", record]).wait_for("ready")
        return program, int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{program.pid}/status").read_text())[1])

    (program, used), (_, unused) = start("on"), start("off")
    assert 8 << 10 < used - unused < 20 << 10
    assert "The recorder had no room for 500 tensors, which it cannot name." in lab.json("report", program.pid)["notes"]


@pytest.mark.parametrize("name", SNAPSHOTS)
def test_a_stored_snapshot_gives_the_whole_answer_on_one_screen(lab, name):
    text = lab.command("report", FIXTURES / f"details-1/{name}.core.zst").stdout
    assert [words for words in SNAPSHOTS[name] if words not in text] == [], text
    assert len(text.splitlines()) <= 30
    assert not re.search("lineinfo|context|Instruction|pool", text)


def test_a_small_tensor_can_be_printed_from_its_snapshot(lab):
    snapshot = FIXTURES / "details-1/token.core.zst"
    assert "$1 = 50300\n" in lab.command("attach", snapshot, "--batch", "--ex", "print arg2[5 * 64 + 19]").stdout
