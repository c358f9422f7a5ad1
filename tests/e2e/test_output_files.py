"""No command destroys a file that the user meant it to read."""

import gzip
import shutil

import pytest

from tests.support.lab import CUDA_ERROR
from tests.support.scenarios import SCENARIOS


@pytest.mark.parametrize(
    "words",
    [
        "job report --html a.core.zst b.core.gz",
        "job report --html c.json b.core.gz",
        "report b.core.gz --html b.core.gz",
        "report b.core.gz --html a.core.zst",
        "report b.core.gz --html plain.core",
        "snapshot b.core.gz -o b.core.gz",
        "snapshot link -o ./b.core.gz",
        "doctor --bundle a.core.zst",
        "doctor --bundle link",
    ],
)
def test_an_output_never_replaces_an_input_or_a_dump(lab, words):
    shutil.copy(SCENARIOS["load"].dump, lab.folder / "b.core.gz")
    (lab.folder / "link").symlink_to("b.core.gz")
    for name in ("a.core.zst", "plain.core"):
        lab.command("snapshot", "link", "-o", name)
    (lab.folder / "c.json").write_text(lab.command("report", "link", "--json").stdout)
    before = {path: path.read_bytes() for path in lab.folder.iterdir()}
    assert "give the output another name" in lab.refusal(*words.split())
    assert {path: path.read_bytes() for path in lab.folder.iterdir()} == before


def test_a_page_replaces_an_earlier_page(lab):
    for name in ("load", "assert"):
        lab.command("report", SCENARIOS[name].dump, "--html", "page.html")
    assert "one_assert" in (lab.folder / "page.html").read_text()


def test_gz_compresses(lab):
    for name in ("x.core", "x.core.gz"):
        lab.command("snapshot", SCENARIOS["load"].dump, "-o", name)
    assert gzip.decompress((lab.folder / "x.core.gz").read_bytes()) == (lab.folder / "x.core").read_bytes()


@pytest.mark.parametrize(
    "words", ["report x.core --html out", "snapshot x.core -o out.gz", "job report x.core --html out"]
)
def test_a_file_size_limit_gives_an_error(lab, words):
    lab.command("snapshot", SCENARIOS["calls"].dump, "-o", "x.core")
    lab.prefix = ["sh", "-c", 'ulimit -f 1; exec "$@"', "sh"]
    assert "File too large" in lab.command(*words.split(), status=1).stderr
    assert [path.name for path in lab.folder.iterdir()] == ["x.core"]


@pytest.mark.parametrize("way", [{"options": ["--snapshot-dir=~/kept"]}, {"WARPSIGHT_SNAPSHOT_DIR": "~/kept"}])
def test_a_tilde_is_the_home_folder(lab, way):
    assert lab.start("load", HOME=str(lab.folder / "home"), **way).status() == CUDA_ERROR
    assert len(list(lab.folder.glob("home/kept/*.core.zst"))) == 1
    assert not (lab.folder / "~").exists()
