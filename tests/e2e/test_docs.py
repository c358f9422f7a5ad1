import re

import pytest

from tests.support.diagnosis import standin
from tests.support.scenarios import ROOT, SCENARIOS

pytestmark = pytest.mark.unsanitized


def test_every_command_and_flag_is_in_the_reference(lab):
    sections = dict(re.findall(r"^## (.*)\n((?:(?!## ).*\n)*)", (ROOT / "docs/commands.md").read_text(), re.M))
    commands = re.findall(r"^  (\w+)  ", lab.command("--help").stdout.split("SUBCOMMANDS:")[1], re.M)
    assert "report" in commands
    for command in commands:
        (text,) = [text for title, text in sections.items() if f"`{command}`" in title]
        for flag in set(re.findall(r"--[a-z-]+", lab.command(command, "--help").stdout)) - {
            "--help",
            "--log",
            "--host",
            "--version",
        }:
            assert flag in text, (command, flag)


def test_every_json_field_is_described(lab):
    def keys(value):
        if isinstance(value, dict):
            return set(value).union(*map(keys, value.values()))
        return set().union(*map(keys, value)) if isinstance(value, list) else set()

    reports = [lab.json("report", SCENARIOS[name].dump) for name in ("assert", "misaligned")]
    described = set(re.findall(r"`(\w+)`", (ROOT / "docs/report.md").read_text()))
    assert keys(reports) <= described


def test_every_fault_kind_is_described():
    names = re.findall(
        r'"([a-z-]+)"', re.search(r"enum_names\((.*?)\)", (ROOT / "src/core/model/fault_kind.h").read_text(), re.S)[1]
    )
    assert len(names) > 8
    assert {name for name in names if f"`{name}`" not in (ROOT / "docs/faults.md").read_text()} == set()


def test_every_reason_code_has_an_entry_with_a_fix():
    reasons = dict(re.findall(r'ReasonCode (k\w+)\{"([a-z0-9-]+)"\}', (ROOT / "src/os/process/reasons.h").read_text()))
    page = (ROOT / "docs/troubleshooting.md").read_text()
    entries = dict(re.findall(r"^### `(.*)`\n((?:(?!#).*\n)*)", page, re.M))
    assert len(reasons) > 30
    assert set(entries) == set(reasons.values())
    assert [code for code, text in entries.items() if "\nFix: " not in text] == []
    sources = "".join(path.read_text() for path in ROOT.glob("src/**/*.*") if path.name != "reasons.h")
    assert set(re.findall(r"reason::(k\w+)", sources)) == set(reasons)
    assert not re.search(r'(ReasonCode|Obstacle) ?\{+"', sources), "a code belongs in reasons.h"


def test_every_setting_and_check_is_described(lab):
    keys = re.findall(
        r'Setting\{"([a-z-]+)",\s+[^,]+,\s+(?!nullptr)\w', (ROOT / "src/client/settings/table.cpp").read_text()
    )
    page = (ROOT / "docs/settings.md").read_text()
    assert set(re.findall(r"^\| `([a-z-]+)` \|", page.split("## Logs")[0], re.M)) == set(keys)
    (lab.folder / "warpsight").mkdir()
    (lab.folder / "warpsight/config.toml").write_text(re.search(r"```toml\n(.*?)```", page, re.S)[1])
    assert lab.json("env", XDG_CONFIG_HOME=str(lab.folder), HOME=str(lab.folder))["WARPSIGHT_ON_FAULT"].startswith(
        "hold"
    )

    program = lab.start("calls").wait_for("ready")
    doctor, ps = lab.json("doctor", program.pid, **standin(lab)), lab.json("ps")
    names = {check["name"] for check in doctor["checks"]}.union(doctor, doctor["checks"][0], ps, ps["processes"][0])
    assert names <= set(re.findall(r"`([\w-]+)`", (ROOT / "docs/commands.md").read_text()))


def test_every_link_leads_to_a_page_and_heading():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
        return {""} | {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}

    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page.name, path, anchor))
    assert broken == []


def test_the_tutorial_prints_a_kernels_argument_from_an_inlined_frame(lab):
    commands = ["--batch", "--ex", "frame", "--ex", "print arg3"]
    text = lab.command("attach", ROOT / "tests/fixtures/bad_index.core.gz", *commands).stdout
    assert "#0  load_row ()" in text and text.endswith("$1 = 0.5\n")
