"""One benchmark must not spoil the next."""

import os
import signal
import sys
import threading

import pytest

from bench.bystanders import gpu_users, wait_for_free_gpu
from bench.tools import running
from tests.support.lab import is_running, wait_until


@pytest.fixture(autouse=True)
def standin_driver(lab, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", lab.environment["LD_LIBRARY_PATH"])


def test_a_child_with_a_process_group_of_its_own_is_ended():
    script = "import subprocess as s; c = s.Popen(['sleep', '60'], process_group=0); print('child:', c.pid); c.wait()"
    with running([sys.executable, "-u", "-c", script]) as program:
        child = int(program.number_after("child:"))
        assert os.getpgid(child) != program.pid
    assert wait_until(lambda: not is_running(child), "the child's end")


def test_a_process_that_stays_on_the_gpu_is_named(lab, capsys):
    program = lab.start("calls").wait_for("ready")
    wait_for_free_gpu("job", set(), patience=0.1)
    row = capsys.readouterr().out
    assert row.startswith("| Other processes on the GPU before job |")
    assert f" {program.pid} '" in row


def test_a_process_that_leaves_the_gpu_is_waited_for(lab, capsys):
    from_the_start = set(gpu_users())
    program = lab.start("calls").wait_for("ready")
    assert program.pid in gpu_users()
    threading.Timer(0.5, program.signal, [signal.SIGUSR1]).start()
    wait_for_free_gpu("job", from_the_start)
    assert f" {program.pid} '" not in capsys.readouterr().out
