import json
import os
import pty
import select
import subprocess
import sys

from tests.support.diagnosis import only_child, standin, start_bare
from tests.support.lab import SUPPORT, wait_until


def rows_of(lab, *options, **variables):
    return {row["pid"]: row for row in lab.json("ps", *options, **variables)["processes"]}


def test_the_owner_of_the_context_is_marked_and_not_its_launcher(lab):
    script = f"import ctypes, subprocess; ctypes.CDLL('libcuda.so.1'); subprocess.run(['{SUPPORT}/threads', 'driver'])"
    launcher = lab.launch(sys.executable, "-c", script).wait_for("ready")
    worker = only_child(launcher.pid)
    rows = rows_of(lab)
    assert (rows[launcher.pid]["state"], rows[launcher.pid]["owns_context"]) == ("launcher", False)
    assert (rows[worker]["owns_context"], rows[worker]["depth"]) == (True, rows[launcher.pid]["depth"] + 1)
    text = lab.command("ps").stdout
    assert f" {worker}* " in text
    assert f" {launcher.pid}  " in text


def test_all_shows_the_rest_with_their_reason(lab):
    sleeper = lab.launch("sh", "-c", "echo ready; exec sleep 60").wait_for("ready")
    assert sleeper.pid not in rows_of(lab)
    rows = rows_of(lab, "--all")
    assert (rows[sleeper.pid]["reason"], rows[sleeper.pid]["ppid"]) == ("no-cuda", os.getpid())
    assert rows[sleeper.pid]["depth"] == rows[os.getpid()]["depth"] + 1
    (line,) = [line for line in lab.command("ps", "--all").stdout.splitlines() if line.split()[0] == str(sleeper.pid)]
    assert "no-cuda" in line


def test_nvml_gives_the_gpu_of_a_process_without_an_agent(lab):
    program = start_bare(lab)
    assert not lab.row(program.pid)["owns_context"]
    row = rows_of(lab, STANDIN_NVML_PID=str(program.pid))[program.pid]
    assert (row["owns_context"], row["gpus"]) == (True, [{"id": 1, "pci_address": "0000:01:00.0"}])


def test_a_pid_from_nvml_that_means_another_process_here_is_not_believed(lab):
    sleeper = lab.launch("sleep", "60")
    assert sleeper.pid not in rows_of(lab, STANDIN_NVML_PID=str(sleeper.pid))
    assert 4194305 not in rows_of(lab, STANDIN_NVML_PID="4194305")


def test_a_stalled_nvml_is_noted_and_loses_no_process(lab):
    program = start_bare(lab, "driver")
    listing = lab.json("ps", STANDIN_NVML_STALLS="1")
    assert "NVML did not answer" in listing["notes"][0]
    assert program.pid in [row["pid"] for row in listing["processes"]]


def test_watch_shows_a_process_come_and_go(lab):
    watch = lab.launch(lab.warpsight, "ps", "--watch", "--json").wait_for("\n")

    def listed():
        return [row["pid"] for row in json.loads(watch.output.split("\n")[-2])["processes"]]

    program = lab.run(SUPPORT / "threads", **standin(lab))
    wait_until(lambda: program.pid in listed(), "it to appear")
    assert watch.pid not in rows_of(lab)
    program.end()
    wait_until(lambda: program.pid not in listed(), "it to go")


def test_watch_redraws_a_terminal(lab):
    program = start_bare(lab, "driver")
    ours, theirs = pty.openpty()
    watch = subprocess.Popen([lab.warpsight, "ps", "--watch"], stdout=theirs, env=lab.environment | {"TERM": "xterm"})
    try:
        shown = b""
        while f"{program.pid}*".encode() not in shown:
            assert select.select([ours], [], [], 30)[0]
            shown += os.read(ours, 1 << 16)
        assert shown.startswith(b"\x1b[H\x1b[2J")
    finally:
        watch.kill()
        watch.wait()
        os.close(ours)
        os.close(theirs)
