"""A launch from another machine, on a real GPU."""

import shutil

import pytest

from tests.contract.test_debugger import place
from tests.support.debugging import converse, line
from tests.support.remote import Monitor, other_machine

pytestmark = pytest.mark.alone


def test_a_remote_launch_is_synced_and_stops_at_a_breakpoint(lab):
    client = Monitor(lab).pair(other_machine(lab))
    (client.folder / "work").mkdir()
    shutil.copy(lab.programs / "debuggee", client.folder / "work")
    words = ("debug", "--host", "gpu", "--sync=work", "--", "./debuggee", "flow")
    transcript = converse(client, *words, commands=["tbreak flow", "run", "next", "continue"])
    assert place(transcript["run"])[:2] == ("flow", line("flow"))
    assert place(transcript["next"])[:2] == ("flow", line("call"))
    assert transcript["continue"]["ended"] == {"exit_code": 0}
