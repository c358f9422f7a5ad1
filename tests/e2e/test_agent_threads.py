"""The agent's locking, under ThreadSanitizer."""

import re

import pytest

from tests.support.lab import SUPPORT
from tests.support.scenarios import SCENARIOS

pytestmark = pytest.mark.unsanitized

CHECKED = {"WARPSIGHT_CHECK": "memory,nan", "STANDIN_SCRIPT": "real-memory"}
CLOSING = r"warpsight: (the checks of process \d+ had 0 findings\.|  memory: |  nan: )"


@pytest.mark.parametrize(
    "settings",
    [{"WARPSIGHT_RECORD": "off"}, {"WARPSIGHT_RECORD": "on"}, {"WARPSIGHT_HANG_TIMEOUT_MS": "60000"}, CHECKED],
    ids=["pacing", "recorder", "hang-watch", "checks"],
)
def test_threads_that_launch_while_the_program_is_read_have_no_race(lab, settings):
    variables = {"STANDIN_DUMP": str(SCENARIOS["calls"].dump), "WARPSIGHT_ON_FAULT": "off"} | settings
    program = lab.launch("setarch", "-R", SUPPORT / "many_callers", **variables).wait_for("ready")
    for choice in ("if-stuck", "always", "always"):
        assert len(lab.json("report", program.pid, "--gpu", choice)["host_threads"]) > 0
    program.assert_unharmed()
    assert [line for line in program.errors.splitlines() if not re.match(CLOSING, line)] == []
