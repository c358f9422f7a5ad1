"""Ranks for the tests of whole jobs: programs on the stand-in, and saved reports."""

import gzip
import re
from pathlib import Path
from typing import Any

from tests.support.lab import Lab, Program, wait_until
from tests.support.scenarios import ROOT, SCENARIOS

NCCL_KERNEL = "ncclDevKernel_Ring"
Json = dict[str, Any]


def nccl_dump(lab: Lab) -> Path:
    """A real dump of a kernel that polls memory, with a name of the same length from NCCL's family."""
    path = lab.folder / "nccl.core"
    path.write_bytes(
        gzip.decompress(SCENARIOS["loop"].dump.read_bytes()).replace(b"loop_after_barrier", NCCL_KERNEL.encode())
    )
    return path


def rank_program(lab: Lab, scenarios: dict[int, str], script: str = "") -> Path:
    """A program for any launcher. The ranks in `scenarios` are in those, with `script`, and the rest wait in NCCL."""
    cases = "".join(
        f"{rank}) dump={SCENARIOS[name].dump} script='{'fault' if SCENARIOS[name].faults else ''} {script}';;\n"
        for rank, name in scenarios.items()
    )
    path = lab.folder / f"rank{len(lab.started)}.sh"
    path.write_text(f"""#!/bin/sh
        case ${{RANK:-${{OMPI_COMM_WORLD_RANK:-${{PMI_RANK:-$SLURM_PROCID}}}}}} in
        {cases}*) dump={nccl_dump(lab)};;
        esac
        export STANDIN_DUMP=$dump STANDIN_SCRIPT=$script
        LD_PRELOAD={lab.programs}/standin/libstandin_kernel_driver.so:$LD_PRELOAD exec {lab.programs}/standin_program
        """)
    path.chmod(0o755)
    return path


def job_script(lab: Lab, launcher: str) -> Path:
    """The guide's script for that launcher. It finds warpsight, and whatever a test puts in `bin`, by PATH."""
    (text,) = re.findall(rf"### {launcher}\n.*?```bash\n(.*?)```", (ROOT / "docs/jobs.md").read_text(), re.S)
    script = lab.folder / "job.sh"
    script.write_text(text)
    script.chmod(0o755)
    (lab.folder / "bin").mkdir()
    lab.environment["PATH"] = f"{lab.folder}/bin:{lab.warpsight.parent}:{lab.environment['PATH']}"
    return script


def wait_for_ranks(launcher: Program, count: int) -> Program:
    wait_until(lambda: launcher.output.count("ready") >= count, lambda: f"{count} ranks in: {launcher.errors}")
    return launcher


def odd_ones(report: Json) -> list[tuple[str, str]]:
    return [(odd["kind"], odd["ranges"]) for odd in report["odd"]]


def groups_of(report: Json) -> list[str]:
    return [group["ranges"] for group in report["groups"]]
