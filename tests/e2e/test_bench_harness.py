"""The benchmarks' own checks, on the stand-in."""

import os
import shutil
import signal
import subprocess
import sys
import threading
from unittest.mock import Mock

import pytest

from bench.bystanders import gpu_users, wait_for_free_gpu
from bench.tools import ROOT, running
from bench.unprepared import inject_into
from tests.support.diagnosis import start_bare
from tests.support.lab import is_running, wait_until

pytestmark = pytest.mark.unsanitized


@pytest.fixture(autouse=True)
def standin_driver(lab, monkeypatch):
    for name in ("LD_LIBRARY_PATH", "STANDIN_DIR", "XDG_CONFIG_HOME", "XDG_STATE_HOME"):
        monkeypatch.setenv(name, lab.environment[name])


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


def test_a_trainer_is_refused_for_the_agent_and_not_for_a_folders_name(lab):
    (lab.folder / "warpsight").mkdir()
    program = start_bare(lab, "driver", program=shutil.copy(lab.programs / "threads", lab.folder / "warpsight"))
    _, is_confirmed = inject_into(Mock(), program.pid)
    assert is_confirmed
    with pytest.raises(RuntimeError, match="has the agent already"):
        inject_into(Mock(), program.pid)
    program.assert_unharmed()


def test_a_program_that_ends_too_early_is_quoted():
    with running(["echo", "no such file"]) as program, pytest.raises(RuntimeError, match="'ready':\nno such file"):
        program.read_until("ready")


@pytest.mark.parametrize("is_moved", [False, True])
def test_a_kit_is_refused_where_its_programs_would_not_find_their_sources(tmp_path, is_moved):
    shutil.copy(ROOT / "dev", tmp_path)
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    (tmp_path / "build/kit/bin").mkdir(parents=True)
    (tmp_path / "build/kit/bin/warpsight").touch(0o755)
    (tmp_path / "build/kit/built-in").write_text("/elsewhere\n" if is_moved else f"{tmp_path}\n")
    (tmp_path / "bench.py").write_text("print('measured')")
    offline = os.environ | {"WARPSIGHT_CACHE": str(tmp_path / "empty")}
    result = subprocess.run([tmp_path / "dev", "bench"], env=offline, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stdout) == ((1, "") if is_moved else (0, "measured\n"))
    assert ("was built in /elsewhere" in result.stderr) == is_moved
