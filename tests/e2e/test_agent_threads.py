"""The agent's locking, under ThreadSanitizer."""

import pytest

from tests.support.lab import SUPPORT
from tests.support.scenarios import SCENARIOS

pytestmark = pytest.mark.unsanitized


@pytest.mark.parametrize(
    "settings",
    [{"WARPSIGHT_RECORD": "off"}, {"WARPSIGHT_RECORD": "on"}, {"WARPSIGHT_HANG_TIMEOUT_MS": "60000"}],
    ids=["pacing", "recorder", "hang-watch"],
)
def test_threads_that_launch_while_the_program_is_read_have_no_race(lab, settings):
    variables = {"STANDIN_DUMP": str(SCENARIOS["calls"].dump), "WARPSIGHT_ON_FAULT": "off"} | settings
    program = lab.launch("setarch", "-R", SUPPORT / "many_callers", **variables).wait_for("ready")
    for choice in ("if-stuck", "always", "always"):
        assert len(lab.json("report", program.pid, "--gpu", choice)["host_threads"]) > 0
    program.assert_unharmed()
    assert program.errors == ""
