"""A launch file's `host`: the adapter beside the editor relays to one behind a real monitor."""

import shutil
from collections.abc import Iterator

import pytest

from tests.support.dap import FOCUS, Editor, Refused
from tests.support.debugging import DEBUGGEE, line
from tests.support.diagnosis import start_bare
from tests.support.lab import Lab
from tests.support.remote import Monitor, other_machine, start_sshd
from tests.support.scenarios import FIXTURES, ROOT


@pytest.fixture
def monitor(lab: Lab) -> Monitor:
    return Monitor(lab)


@pytest.fixture
def editor(lab: Lab, monitor: Monitor) -> Iterator[Editor]:
    with Editor([lab.warpsight, "dap"], monitor.pair(other_machine(lab)).environment) as started:
        yield started


def test_a_process_there_is_paused_and_left_running(lab: Lab, editor: Editor) -> None:
    program = lab.start("calls").wait_for("ready")
    editor.begin("attach", host="gpu", processId=program.pid)
    editor.ask("configurationDone")
    assert editor.event("stopped")["reason"] == "pause"
    assert editor.event("process")["isLocalProcess"] is False
    assert "three_callers" in editor.stack()[-1]["name"]
    editor.ask("continue", threadId=FOCUS)
    assert editor.move("pause")["reason"] == "pause"
    editor.ask("disconnect")
    program.assert_unharmed()


def test_through_ssh_to_a_program_without_the_agent(lab: Lab) -> None:
    client = other_machine(lab)
    program = start_bare(lab, "driver")
    given = {"host": start_sshd(lab, client), "processId": program.pid}
    with Editor([lab.warpsight, "dap"], client.environment) as editor, pytest.raises(Refused, match="no-agent"):
        editor.begin("attach", **given)
    with Editor([lab.warpsight, "dap"], client.environment) as editor:
        editor.begin("attach", inject=True, **given)
        editor.ask("configurationDone")
        editor.event("stopped")
        assert "three_callers" in editor.stack()[-1]["name"]
        editor.ask("disconnect")
    program.assert_unharmed()


def test_a_dump_there_is_shown_in_the_editors_own_sources(lab: Lab, editor: Editor) -> None:
    project = lab.folder / "client/project"
    project.mkdir()
    shutil.copy(ROOT / DEBUGGEE, project)
    editor.begin("attach", host="gpu", dump=str(FIXTURES / "values.core.gz"), sourceFolders=[str(project)])
    editor.ask("configurationDone")
    editor.event("stopped")
    frame = editor.stack()[0]
    assert (frame["source"]["path"], frame["line"]) == (str(project / "debuggee.cu"), line("store"))
    assert editor.type("depth") == "1"


def test_a_program_is_started_there_with_the_editors_env_file(lab: Lab, monitor: Monitor, editor: Editor) -> None:
    (lab.folder / "client/vars").write_text("A=one\nB=two\n")
    given = {"envFile": str(lab.folder / "client/vars"), "environment": [{"name": "B", "value": "three"}]}
    editor.begin("launch", host="gpu", program="printenv", args=["A", "B", "HOME"], **given)
    editor.ask("configurationDone")
    assert editor.event("exited") == {"exitCode": 0}
    assert editor.printed("stdout").split() == ["one", "three", str(monitor.home)]


def test_a_lost_connection_ends_the_session_and_not_the_program(lab: Lab, editor: Editor) -> None:
    program = lab.start("calls").wait_for("ready")
    editor.begin("attach", host="gpu", processId=program.pid)
    editor.ask("configurationDone")
    editor.event("stopped")
    lab.command("pair", "--revoke", lab.json("pair", "--list")["clients"][0]["id"])
    editor.event("terminated")
    assert "the session on gpu has ended" in editor.printed("important")
    program.assert_unharmed()


@pytest.mark.parametrize(("host", "cause"), [("stranger", "pair"), ("gpu", "reports only")])
def test_a_refusal_reaches_the_user(lab: Lab, monitor: Monitor, host: str, cause: str) -> None:
    client = monitor.pair(other_machine(lab), "--reports-only")
    with Editor([lab.warpsight, "dap"], client.environment) as editor, pytest.raises(Refused, match=cause):
        editor.begin("attach", host=host, processId=1)
