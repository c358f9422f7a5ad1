"""The product works away from the checkout and the build environment."""

import re
import shutil
import subprocess
import sys

import pytest

from tests.support.lab import BUILD
from tests.support.scenarios import ROOT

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


def test_the_demo_on_dumps():
    shown = subprocess.check_output([ROOT / "scripts/demo.sh", "dumps", BUILD], cwd=ROOT, text=True)
    assert "| __syncthreads();" in shown
    assert "| return *entry;" in shown
