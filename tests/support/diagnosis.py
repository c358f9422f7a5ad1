"""Shared by the tests of refusals, ps, doctor and --inject."""

import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.lab import wait_until
from tests.support.scenarios import SCENARIOS


def standin(lab, dump="calls", script=""):
    return {"STANDIN_DUMP": str(lab.fixtures / SCENARIOS[dump].dump.name), "STANDIN_SCRIPT": script}


def start_bare(lab, *words, before=(), program="threads", **variables):
    """A CUDA program without the agent. tests/support/inject/threads.cpp lists the words."""
    return lab.launch(*before, lab.programs / program, *words, **standin(lab) | variables).wait_for("ready")


def assert_refused(lab, program, code, **variables):
    """`report`, `attach`, `ps` and `doctor` all give the reason, with one cause and one fix. Returns the row."""
    pid = getattr(program, "pid", program)
    (row,) = [row for row in lab.json("ps", **variables)["processes"] if row["pid"] == pid]
    assert (row["attachable"], row["reason"], row["state"]) == (False, code, "not-attachable")
    assert row["fix"] in lab.command("ps", **variables).stdout
    for command in (["report"], ["attach", "--batch"]):
        assert f"[{code}]; {row['fix']}" in lab.refusal(*command, pid, **variables)
    check = lab.json("doctor", pid, **standin(lab) | variables)["checks"][0]
    assert (check["name"], check["reason"], check["fix"]) == ("process", code, row["fix"])
    assert not (lab.folder / f"{pid}.journal").exists()
    return row


def require_namespaces(*options):
    if subprocess.run(["unshare", *options, "true"], capture_output=True).returncode != 0:
        pytest.skip(f"this machine does not allow unshare {' '.join(options)}")


def with_mounts(script):
    """A prefix that runs a command in a mount namespace of its own, after `script`."""
    require_namespaces("--mount")
    return ["unshare", "--mount", "sh", "-ec", f'{script}; exec "$@"', "sh"]


def only_child(pid):
    return int(wait_until(Path(f"/proc/{pid}/task/{pid}/children").read_text, "a child"))


def tracers(pid):
    statuses = []
    for thread in Path(f"/proc/{pid}/task").iterdir():
        with suppress(FileNotFoundError, ProcessLookupError):  # The agent has brief threads.
            statuses.append((thread / "status").read_text())
    return {int(status.split("TracerPid:")[1].split()[0]) for status in statuses} - {0}
