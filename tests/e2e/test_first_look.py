"""`report` asks the agent before it stops a GPU."""

import time

import pytest

from tests.support.host import JOB, lines_in, marks, start_job


def start(lab, mode, *options):
    return start_job(lab, mode, options=["--record", "off", *options]).wait_for("ready")


@pytest.mark.parametrize("mode", ["slow_input", "never_waits"])
def test_a_healthy_job_is_not_attached_to_and_its_slow_line_is_named(lab, mode):
    program = start(lab, mode)
    report = lab.json("report", program.pid)
    assert (report["verdict"]["kind"], report["verdict"]["looks"], report["paused_seconds"]) == ("progressing", 0, None)
    top = report["host_profile"][0]
    assert lines_in(top["frames"], JOB)[:1] == [report["verdict"]["line"]] == marks(JOB, "slow-input")
    assert sum(place["samples"] for place in report["host_profile"]) == top["of_samples"]
    assert lab.command("report", program.pid).stdout.startswith("Not hung")
    assert lab.journal(program) == []


def test_an_idle_gpu_is_not_attached_to(lab):
    program = start(lab, "idle")
    time.sleep(1)  # Until then, the program may be between two steps.
    verdict = lab.json("report", program.pid)["verdict"]
    assert (verdict["kind"], [verdict["line"]]) == ("gpu-idle", marks(JOB, "idle"))
    assert "not hung" in verdict["summary"]
    assert lab.journal(program) == []


@pytest.mark.parametrize("mode", ["sleep_behind_hang", "hang_in_tally", "destroy_hung_stream", "trickle_behind_hang"])
def test_a_hang_is_read_wherever_the_host_is(lab, mode):
    assert lab.json("report", start(lab, mode).pid)["verdict"]["kind"] == "polling"


def test_always_and_never(lab):
    healthy, hung = start(lab, "slow_input"), start(lab, "sleep_behind_hang")
    assert lab.json("report", healthy.pid, "--gpu", "always")["devices"]
    verdict = lab.json("report", hung.pid, "--gpu", "never")["verdict"]
    assert verdict["kind"] == "not-read"
    assert "not seen to finish" in verdict["summary"]
    assert lab.journal(hung) == []
    assert "--gpu" in lab.refusal("report", hung.pid, "--gpu", "sometimes", status=2)


def test_a_look_ruins_no_capture(lab):
    program = start(lab, "stay_in_capture")
    lab.json("report", program.pid, "--gpu", "never")
    assert lab.journal(program) == []


@pytest.mark.parametrize(("choice", "is_read"), [([], False), (["--gpu", "always"], True)])
def test_a_job_report_looks_first_too(lab, choice, is_read):
    ranks = [start_job(lab, "slow_input", RANK=rank, WORLD_SIZE="2", TORCHELASTIC_RUN_ID="look") for rank in "01"]
    for rank in ranks:
        rank.wait_for("ready")
    summary = lab.json("job", "report", "--job", lab.row(ranks[0].pid)["job"]["id"], *choice)["summary"]
    assert is_read or summary == "Nothing stands out: ranks 0-1 made progress."
    assert [bool(lab.journal(rank)) for rank in ranks] == [is_read] * 2
