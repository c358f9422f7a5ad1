"""The seeded bugs of tests/programs, under `--check` and under compute-sanitizer."""

import json
import os
import re
import subprocess
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.tools import PROGRAMS, ROOT, WARPSIGHT, Command, show

NOT_SEEN = "none"  # The kind of a bug that docs/checks.md says is not seen.


@dataclass(frozen=True)
class Bug:
    name: str
    kind: str
    checks: str
    source: Path
    line: int

    @property
    def is_native(self) -> bool:
        return self.source.name == "seeded_bugs.cu"

    @property
    def command(self) -> Command:
        if self.is_native:
            return [PROGRAMS / "seeded_bugs", self.name]
        return [sys.executable, ROOT / "tests/programs/seeded_bugs.py", self.name, PROGRAMS / "libseeded_extension.so"]

    def is_named_in(self, part: Any) -> bool:
        """Whether a report blames its line. That memory was made or freed there does not count."""
        if isinstance(part, list):
            return any(map(self.is_named_in, part))
        if not isinstance(part, dict):
            return False
        is_here = (Path(part.get("file") or "").name, part.get("line")) == (self.source.name, self.line)
        return is_here or any(self.is_named_in(value) for key, value in part.items() if not key.endswith("_at"))


def seeded_bugs() -> Iterator[Bug]:
    for source in sorted(ROOT.glob("tests/programs/seeded_*")):
        for line, text in enumerate(source.read_text().splitlines(), 1):
            if mark := re.search(r"@bug ([a-z_]+) (\S+) ?(\S*)$", text):
                yield Bug(mark[1], mark[2], mark[3] or "memory", source, line)


def output_of(command: Command, folder: str, **variables: str) -> str:
    words = ["timeout", "120", *map(str, command)]
    return subprocess.run(
        words, cwd=folder, env=os.environ | variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ).stdout


def grade(is_found: bool, has_line: bool) -> str:
    return "no" if not is_found else "at its line" if has_line else "elsewhere"


def by_warpsight(bug: Bug, folder: str) -> str:
    options = ["--check", bug.checks, "--snapshot-dir", folder, "--on-fault-exec", "[ -e first ] || cat >first"]
    output_of([WARPSIGHT, "run", *options, "--", *bug.command], folder)
    first = Path(folder, "first")
    return grade(first.exists(), first.exists() and bug.is_named_in(json.loads(first.read_text())["faults"]))


def by_sanitizer(bug: Bug, folder: str, **variables: str) -> str:
    # The libraries probe the driver with calls that fail.
    options = ["--leak-check", "full"] if bug.kind == "leak" else [] if bug.is_native else ["--report-api-errors", "no"]
    text = output_of(["compute-sanitizer", *options, *bug.command], folder, **variables)
    if "ERROR SUMMARY" not in text:
        raise RuntimeError(f"compute-sanitizer did not finish {bug.name}: {text[-2000:]}")
    return grade("ERROR SUMMARY: 0 " not in text, bool(re.search(rf"{bug.source.name}:{bug.line}\b", text)))


def grades_of(bug: Bug) -> tuple[str, str, str]:
    with tempfile.TemporaryDirectory() as folder:
        pooled = by_sanitizer(bug, folder)
        unpooled = pooled if bug.is_native else by_sanitizer(bug, folder, PYTORCH_NO_CUDA_MEMORY_CACHING="1")
        return by_warpsight(bug, folder), pooled, unpooled


def corpus(_: Namespace) -> None:
    bugs = list(seeded_bugs())
    with ThreadPoolExecutor(6) as pool:
        for bug, (ours, pooled, unpooled) in zip(bugs, pool.map(grades_of, bugs), strict=True):
            result = f"{ours}; compute-sanitizer: {pooled}" + (f", or with no pool {unpooled}" * (unpooled != pooled))
            target = "no" if bug.kind == NOT_SEEN else "at its line"
            show(f"Is `{bug.name}` found by `--check {bug.checks}`?", result, target, ours == target)
