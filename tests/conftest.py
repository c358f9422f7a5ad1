import os
import shutil
import tempfile
from pathlib import Path

import pytest

from tests.support.lab import BUILD, SUPPORT, Lab
from tests.support.packages import make_wheel

NOBODY = 65534


def pytest_addoption(parser):
    parser.addoption("--gpu", action="store_true", help="use the real GPU, not the stand-in driver")
    parser.addoption("--no-skips", action="store_true", help="fail a test that would be skipped, as CI has all peers")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"no test may be skipped here: {report.longrepr[2]}"
    if report.failed and report.when == "call" and (lab := item.funcargs.get("lab")):
        for program in lab.started:
            report.sections.append((" ".join(program.process.args), program.output[-3000:] + program.errors[-6000:]))
        if lab.log.exists():
            report.sections.append(("log", lab.log.read_text()[-20_000:]))
        for program in lab.started:
            if lab.is_gpu and program.process.poll() is None:
                report.sections.append((f"where {program.pid} is", lab.whereabouts(program)))
    return report


@pytest.fixture
def lab(request):
    # Not tmp_path, whose parents other users cannot enter.
    folder = Path(tempfile.mkdtemp(prefix="warpsight-test-"))
    folder.chmod(0o777)
    lab = Lab(folder, request.config.getoption("--gpu"))
    yield lab
    lab.close()
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def public_lab(lab):
    """A lab whose files any user can run. After `lab.as_user(uid)`, all runs as that user, with ptrace denied."""
    for part in ("bin", "lib"):
        shutil.copytree(BUILD / part, lab.folder / part)
    programs = lab.folder / "programs"
    if lab.is_gpu:
        shutil.copytree(lab.programs, programs)
    else:
        shutil.copytree(SUPPORT / "standin", programs / "standin", symlinks=True)
        for name in ("standin_program", "deny_ptrace"):
            shutil.copy(SUPPORT / name, programs)
        lab.fixtures = Path(shutil.copytree(lab.fixtures, lab.folder / "fixtures"))
        lab.environment["LD_LIBRARY_PATH"] = str(programs / "standin")
    lab.warpsight, lab.programs = lab.folder / "bin/warpsight", programs
    lab.environment["WARPSIGHT_LOG"] = ""  # Only one user could write it.
    lab.environment["ASAN_OPTIONS"] = "detect_leaks=0"  # The leak checker needs ptrace.
    lab.as_user = lambda uid: setattr(lab, "prefix", [programs / "deny_ptrace", uid])
    lab.ordinary_user = os.geteuid() or NOBODY
    return lab


@pytest.fixture
def as_root():
    if os.geteuid() != 0:
        pytest.skip("only root can run processes as two users")


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    return make_wheel(tmp_path_factory.mktemp("wheel"))
