"""With `pytest --warpsight`, the report of a GPU fault or of a finding is filed under the test that had it."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any

import pytest

from ._command import Error
from ._enable import count_new_findings, enable, new_fault


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--warpsight", action="store_true", help="explain GPU faults, each under its test")
    parser.addoption("--warpsight-check", metavar="WHAT", help="also fail tests that have a finding, as in memory,nan")


def is_wanted(options: Any) -> bool:
    return bool(options.warpsight or options.warpsight_check is not None)


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """This early, because a conftest.py may start CUDA."""
    options = early_config.known_args_namespace
    try:
        if is_wanted(options):
            enable(check=options.warpsight_check)
    except Error as error:
        raise pytest.UsageError(f"warpsight: {error}") from None


# The older form of wrapper, since pytest loads this plugin wherever warpsight is installed, in any version.
@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    report = (yield).get_result()
    if not is_wanted(item.config.option):
        return
    if (count := count_new_findings()) and not report.failed:
        report.outcome, report.longrepr = "failed", f"warpsight's checks had {count} finding{'s' * (count > 1)}"
    if report.failed and (fault := new_fault()):
        report.sections.append(("warpsight", str(fault)))
        item.user_properties.append(("warpsight_snapshot", fault.dump))
