import re
from collections import defaultdict

import pytest

from tests.support.scenarios import ROOT

SOURCE = ROOT / "src"
FILES = [*SOURCE.rglob("*.h"), *SOURCE.rglob("*.cpp")]

pytestmark = pytest.mark.unsanitized


def folder_of(path):
    return re.sub("/(aarch64|x86_64)$", "", path.parent.relative_to(SOURCE).as_posix())


def included_folders():
    uses = defaultdict(set)
    for path in FILES:
        uses[folder_of(path)] |= set(re.findall(r'#include "([\w/]+)/', path.read_text())) - {folder_of(path)}
    return uses


def reached_from(prefix):
    """Every folder whose code can run in the folders that start with `prefix`."""
    uses = included_folders()
    reached = {folder for folder in uses if folder.startswith(prefix)}
    while more := set().union(*(uses[folder] for folder in reached)) - reached:
        reached |= more
    return {folder for folder in reached if not folder.startswith(prefix)}


def test_a_folder_includes_just_what_it_declares():
    layers = re.findall(r"^layer\(([\w/]+)([^)]*)\)", (SOURCE / "CMakeLists.txt").read_text(), re.M)
    declared = {name: set(rest.split("LINKS")[0].split()) - {"USES"} for name, rest in layers}
    included = included_folders().items()
    assert declared == {name: used for name, used in included if name in declared or not name.startswith("agent")}


def test_the_agent_uses_no_other_code():
    assert reached_from("agent") == {"base/freestanding"}


def test_the_engine_parses_nothing():
    assert reached_from("engine/") == {"agent/protocol", "base", "base/freestanding", "core/model", "os/process"}


def test_the_core_knows_no_process():
    assert reached_from("core/") == {"agent/protocol", "base", "base/freestanding"}


def test_one_folder_uses_the_debugger_api():
    assert {folder_of(path) for path in FILES if "<cudadebugger.h>" in path.read_text()} == {"engine/driver"}
