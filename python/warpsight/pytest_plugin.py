"""With `pytest --warpsight`, the report of a GPU fault is filed under the test that failed of it."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any

import pytest

from ._enable import enable, new_fault


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--warpsight", action="store_true", help="explain GPU faults, each under its test")


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """This early, because a conftest.py may start CUDA."""
    if early_config.known_args_namespace.warpsight:
        enable()


# The older form of wrapper, since pytest loads this plugin wherever warpsight is installed, in any version.
@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    report = (yield).get_result()
    if report.failed and item.config.getoption("warpsight") and (fault := new_fault()):
        report.sections.append(("warpsight", str(fault)))
        item.user_properties.append(("warpsight_snapshot", fault.dump))
