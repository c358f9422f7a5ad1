"""The situations that the contract suite runs, each of which also has a dump of the same name in tests/fixtures."""

from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "tests/fixtures"

# Where the fixtures' sources were when they were compiled.
RECORDED_IN = "/tmp/warpsight"
SOURCE_MAP = ("--source-map", f"{RECORDED_IN}={ROOT}")


@dataclass(frozen=True)
class Scenario:
    name: str
    source: str
    arguments: tuple
    faults: bool
    build: str = "-lineinfo"  # Other builds exist only as dumps.

    @property
    def program(self):
        return Path(self.source).stem

    @property
    def dump(self):
        return FIXTURES / f"{self.name}.core.gz"


def _hang(mode, suffix="", build="-lineinfo"):
    return Scenario(mode + suffix, "tests/programs/hangs.cu", (mode, "30"), False, build)


def _fault(kind, suffix="", build="-lineinfo"):
    return Scenario(kind + suffix, "tests/programs/faults.cu", (kind,), True, build)


FAULT_KINDS = (
    *("store", "load", "atomic", "exited", "misaligned", "shared", "local", "last-misaligned", "last-shared"),
    *("assert", "assert-all", "trap", "brkpt", "illegal-instruction", "stack-overflow"),
    *("twelve-deep", "graph", "side-stream"),
)

DEADLOCKS = (
    *("arrive-twice", "shared-id", "warp-sync", "lock", "cluster"),
    *("arrival-short", "bytes-short", "wrong-phase", "pipeline", "slow"),
)

SCENARIOS = {
    scenario.name: scenario
    for scenario in [
        Scenario("stuck", "examples/stuck.cu", ("4",), False),
        Scenario("bad_index", "examples/bad_index.cu", (), True),
        Scenario("thrust", "tests/programs/thrust_fault.cu", (), True),
        *map(_hang, ("calls", "two", "loop")),
        *(Scenario(mode, "tests/programs/deadlocks.cu", (mode, "20"), False) for mode in DEADLOCKS),
        *map(_fault, FAULT_KINDS),
        _hang("calls", "-debug", "-G"),
        _fault("assert", "-debug", "-G"),
        _fault("twelve-deep", "-debug", "-G"),
        _fault("load", "-plain", "-O2"),
        _fault("brkpt", "-plain", "-O2"),
    ]
}


def line_of(source, text):
    """The number of the one line of `source` that ends with `text`, or else that contains it."""
    lines = (ROOT / source).read_text().splitlines()
    found = [n for n, line in enumerate(lines, 1) if line.endswith(text)]
    (number,) = found or [n for n, line in enumerate(lines, 1) if text in line]
    return number


def stack_of(entry):
    return [(frame["function"], frame["line"]) for frame in entry["frames"]]
