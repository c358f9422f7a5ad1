"""The product works away from the checkout and the build environment."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.lab import BUILD
from tests.support.packages import install_wheel, python_tool
from tests.support.scenarios import ROOT, SCENARIOS

pytestmark = pytest.mark.unsanitized

# OpenSSL carries the folders and flags of its own build. It reads no configuration, so it looks in none of them.
OPENSSL_DEFAULTS = re.compile(rb"compiler: [^\0]*|" + re.escape(sys.prefix.encode()) + rb"/(ssl|lib/(engines|ossl)-)")


def assert_it_does_the_main_job(lab, prefix):
    for binary in (prefix / "bin/warpsight", prefix / "lib/warpsight/libwarpsight-agent.so"):
        assert sys.prefix.encode() not in OPENSSL_DEFAULTS.sub(b"", binary.read_bytes())
        assert str(ROOT).encode() + b"/" not in binary.read_bytes()
    (lab.folder / "link").symlink_to(prefix / "bin/warpsight")
    lab.warpsight = lab.folder / "link"
    lab.environment["PATH"] = "/usr/bin:/bin"
    program = lab.start("calls").wait_for("ready")
    assert "three_callers" in lab.command("report", program.pid).stdout
    program.assert_unharmed()
    assert lab.catch("load", "report")[1]["faults"][0]["kernel"] == "bad_load"


def assert_the_module_works(lab, prefix, **variables):
    script = f"import warpsight; print(warpsight.report('{SCENARIOS['load'].dump}').faults[0].kernel)"
    assert lab.launch(prefix / "bin/python", "-c", script, **variables).wait_for("bad_load").status() == 0


def test_the_tarball_unpacked_where_the_path_has_a_space(lab):
    subprocess.run(["cpack", "-B", lab.folder], cwd=BUILD, check=True, capture_output=True)
    (tarball,) = lab.folder.glob("warpsight-*.tar.gz")
    shutil.unpack_archive(tarball, lab.folder / "my tools", filter="data")
    (prefix,) = (lab.folder / "my tools").iterdir()
    assert (prefix / "share/doc/warpsight/NOTICES.md").stat().st_size > 0
    assert_it_does_the_main_job(lab, prefix)


def test_cmake_install(lab):
    subprocess.run(["cmake", "--install", BUILD, "--prefix", lab.folder / "prefix"], check=True, capture_output=True)
    assert_it_does_the_main_job(lab, lab.folder / "prefix")


def test_the_wheel_in_a_fresh_environment(lab, wheel):
    shown = subprocess.run([python_tool("auditwheel"), "show", wheel], capture_output=True, text=True).stdout
    assert re.search(r'consistent with the following platform tag: "manylinux_2_(1\d|2[0-8])_', " ".join(shown.split()))
    prefix = lab.folder / "venv"
    install_wheel(wheel, prefix)
    assert (prefix / "bin/warpsight").read_bytes()[:4] == b"\x7fELF"
    assert_it_does_the_main_job(lab, prefix)
    assert_the_module_works(lab, prefix)

    (tool := next(prefix.glob("lib/python3*/site-packages")) / "triton/backends/nvidia/bin/nvdisasm").parent.mkdir(
        parents=True
    )
    tool.symlink_to(shutil.which("nvdisasm"))
    assert lab.json("report", SCENARIOS["load"].dump)["faults"][0]["instruction"].startswith("LDG")


def test_the_conda_package(lab, wheel):
    tools = {"PATH": f"{os.environ['PATH']}:{python_tool('rattler-build').parent}"}
    script = [ROOT / "scripts/conda_package.sh", wheel, lab.folder / "channel"]
    package = subprocess.check_output(script, env=os.environ | tools, text=True).strip()
    manager = shutil.which("micromamba")
    if not manager:
        pytest.skip("micromamba must be installed")
    # Python's own package is in the cache, from which the tests' environment was made.
    python = json.loads(next(Path(sys.prefix).glob("conda-meta/python-3*.json")).read_text())["url"]
    prefix = lab.folder / "conda"
    subprocess.run([manager, "create", "--yes", "--offline", "--prefix", prefix, python, package], check=True)
    assert_it_does_the_main_job(lab, prefix)
    assert_the_module_works(lab, prefix, LD_LIBRARY_PATH=f"{sys.prefix}/lib")


def test_the_demo_on_dumps():
    shown = subprocess.check_output([ROOT / "scripts/demo.sh", "dumps", BUILD], cwd=ROOT, text=True)
    assert "| __syncthreads();" in shown
    assert "| return *entry;" in shown
