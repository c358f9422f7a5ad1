"""Tensors, the backward pass and deep stacks, on a stand-in for PyTorch's libraries."""

import re
from pathlib import Path

import pytest

from tests.support.host import JOB, catch, lines_in, marks, start_job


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
