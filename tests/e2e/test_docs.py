import re

from tests.support.scenarios import ROOT, SCENARIOS


def test_every_command_and_flag_is_in_the_reference(lab):
    sections = dict(re.findall(r"^## (.*)\n((?:(?!## ).*\n)*)", (ROOT / "docs/commands.md").read_text(), re.M))
    commands = re.findall(r"^  (\w+)  ", lab.command("--help").stdout.split("SUBCOMMANDS:")[1], re.M)
    assert "report" in commands
    for command in commands:
        (text,) = [text for title, text in sections.items() if f"`{command}`" in title]
        for flag in set(re.findall(r"--[a-z-]+", lab.command(command, "--help").stdout)) - {"--help"}:
            assert flag in text, (command, flag)


def test_every_json_field_is_described(lab):
    def keys(value):
        if isinstance(value, dict):
            return set(value).union(*map(keys, value.values()))
        return set().union(*map(keys, value)) if isinstance(value, list) else set()

    reports = [lab.json("report", SCENARIOS[name].dump) for name in ("assert", "misaligned")]
    described = set(re.findall(r"`(\w+)`", (ROOT / "docs/report.md").read_text()))
    assert keys(reports) <= described


def test_every_reason_code_and_fault_kind_is_described():
    for source, page in (("src/host/diagnosis.cpp", "docs/commands.md"), ("src/model/fault_kind.*", "docs/faults.md")):
        names = {name for path in ROOT.glob(source) for name in re.findall(r'\{"([a-z-]+)",', path.read_text())}
        assert len(names) > 8
        assert {name for name in names if f"`{name}`" not in (ROOT / page).read_text()} == set()
