"""The wheel of the build under test, and the tools that ./dev keeps in an environment of their own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.lab import BUILD
from tests.support.scenarios import ROOT


def python_tool(name):
    path = Path(os.environ.get("WARPSIGHT_PYTHON_TOOLS", "/nonexistent"), name)
    if not path.exists():
        pytest.skip(f"WARPSIGHT_PYTHON_TOOLS must name a folder that has {name}, as it does under ./dev test")
    return path


def make_wheel(folder):
    command = [sys.executable, ROOT / "packaging/wheel_backend.py", BUILD, folder]
    return Path(subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).strip())


def install_wheel(wheel, prefix, *options):
    python = python_tool("python")
    subprocess.run([python, "-m", "venv", "--without-pip", *options, prefix], check=True)
    pip = [python, "-m", "pip", "--python", prefix / "bin/python"]
    subprocess.run([*pip, "install", "--quiet", "--no-index", "--no-compile", wheel], check=True)
    return prefix / "bin/python"
