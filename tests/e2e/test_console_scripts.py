"""The console's commands for buffers and for scripts, on real dumps and on tapes of the driver."""

import json
import re
import struct
import subprocess

import pytest

from tests.support.debugging import SCRIPTS, Script, converse, play
from tests.support.packages import python_tool
from tests.support.scenarios import FIXTURES, SOURCE_MAP

VALUES = FIXTURES / "values.core.gz"
TOKENS = FIXTURES / "details-1/token.core.zst"


def ask(lab, *commands, dump=VALUES, status=0):
    return converse(lab, "attach", dump, *SOURCE_MAP, commands=commands, status=status)


def npy_in(path):
    content = path.read_bytes()
    end = 10 + struct.unpack_from("<H", content, 8)[0]
    assert (content[:8], end % 64) == (b"\x93NUMPY\1\0", 0)
    return content[10:end].decode().strip(), content[end:]


def test_a_known_tensor_has_its_shape_in_print_stats_find_and_dump(lab):
    (fault,) = lab.json("report", TOKENS)["faults"]
    base = fault["arguments"][2]["memory"][0]["tensor"]["base"]
    commands = [f"print (char*){base}", f"stats {base}", f"find {base}, 50300", f"dump value ids.npy {base}", "bt"]
    printed, stats, found, _, stack = ask(lab, *commands, dump=TOKENS).answers[1:]
    assert printed["text"] == [f"$1 = (char *) {base}", "It points to int64[8, 64], made at bad_token.py:14."]
    header, content = npy_in(lab.folder / "ids.npy")
    assert header == "{'descr': '<i8', 'fortran_order': False, 'shape': (8, 64)}"
    ids = struct.unpack("<512q", content)
    rows = {row["statistic"]: (row["value"], row["at"]) for row in stats["rows"]}
    assert (rows["count"][0], rows["minimum"][0], rows["maximum"]) == ("512", "365", ("50300", "[5, 19]"))
    assert (float(rows["mean"][0]), ids[5 * 64 + 19]) == (pytest.approx(sum(ids) / 512), 50300)
    assert found["matches"] == {"count": 1, "indexes": [[5, 19]]}
    assert stack["launch"]["frames"][-1]["line"] == 16
    assert any("bad_token.py:16" in line for line in stack["text"])

    # The ids' bits, taken for floats: a 16-bit pattern is a NaN or an infinity if its exponent is all ones.
    halves = f"((bf16*){base})[0]@2048"
    stats, found, _, _ = ask(
        lab,
        *(f"stats {halves}".replace("bf16", "half"), f"find {halves}, NAN".replace("bf16", "half")),
        *(f'dump value "wide one.npy" {halves}', f"dump binary memory raw {base} {base}+6"),
        dump=TOKENS,
    ).answers[1:]
    words = struct.unpack("<2048H", content)
    nans = [index for index, word in enumerate(words) if word & 0x7FFF > 0x7C00]
    assert {"statistic": "nans", "value": str(len(nans)), "at": f"[{nans[0]}]"} in stats["rows"]
    assert found["matches"]["count"] == len(nans)
    widened = struct.unpack("<2048I", npy_in(lab.folder / "wide one.npy")[1])
    assert all(wide == word << 16 for wide, word in zip(widened, words, strict=True) if word & 0x7FFF <= 0x7F80)
    assert (lab.folder / "raw").read_bytes() == content[:6]


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("isnan(NAN) && !isnan(1) && isinf(-INFINITY) && !isinf(NAN)", "true"),
        ("abs(-3) + abs(4u)", "7"),
        ("min(2, 1.5f)", "1.5"),
        ("max(-1, NAN)", "-1"),
        ("max(9007199254740993, 9007199254740992)", "9007199254740993"),
        ("(c10::BFloat16)1.004 + (bfloat16)2", "3.0078125"),
        ("'#' + 1  # a comment", "36"),
    ],
)
def test_functions_and_type_names(lab, expression, value):
    assert ask(lab, f"print {expression}").value(expression) == value


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("stats (float*)0x7f0000000000", "ptr[0]@1024"),
        ("stats ((float*)0x7f0000000000)[0]@9", "not in this dump"),
        ("dump value half-written ((float*)0x7f0000000000)[0]@9", "not in this dump"),
        (f"snapshot {VALUES}", "is the dump that is open"),
        ("break main", "main is host code"),
        ("python print(1)", "there is no such command; 'help'"),
        ("thread apply warp continue", "cannot be run in each thread"),
        ("shell exit 3", "3"),
        ("define print", "the debugger's own"),
    ],
)
def test_mistakes_say_what_to_do_and_leave_no_file(lab, command, words):
    assert words in ask(lab, command, status=1)[command]["error"]
    assert list(lab.folder.glob("half-written*")) == []


def test_a_watchpoint_says_what_it_covers_and_needs_a_live_program(lab):
    assert "this is a dump" in ask(lab, "watch $R4", status=1).errors["watch $R4"]
    program = lab.start("calls-debug").wait_for("ready")
    commands = ["watch $R4 if $R4 > 3", "watch -l *(int*)0", "watch", "info breakpoints"]
    transcript = converse(lab, "attach", program.pid, commands=commands, status=1)
    first, coverage = transcript[commands[0]]["text"]
    assert first == "Watchpoint 1: $R4."
    assert re.match(r"It follows block .* The GPU stops briefly at each of \d+ places?,", coverage)
    assert list(transcript.errors) == commands[1:3]
    assert [(row["kind"], row["condition"]) for row in transcript["info breakpoints"]["rows"]] == [("watch", "$R4 > 3")]
    program.assert_unharmed()


def test_gdbs_habits(lab):
    (lab.folder / "mine").write_text('define twice\n  printf "%d of %d\\n", 2 * $arg0, $argc\nend\ntwice 21 x\n')
    commands = ["source mine", "twice 4", "shell echo a#b", "set print pretty", "pr particle", "info line"]
    commands += ["thread apply warp print threadIdx.x", "print threadIdx.x", "snapshot again.core", "sh print"]
    answers = ask(lab, *commands)
    assert [answers[command]["text"] for command in commands[:3]] == [["42 of 2"], ["8 of 1"], ["a#b"]]
    assert "  mass = 4.5," in answers["pr particle"]["text"]
    assert re.match(r"0x\w+ is in \w+ at debuggee.cu:\d+", answers["info line"]["text"][0])
    lanes = [line.split(" = ")[1] for line in answers[commands[6]]["text"] if " = " in line]
    assert len(lanes) > 1
    assert answers.value("threadIdx.x") == str(answers.answers[0]["focus"]["thread"][0])
    assert lab.json("report", "again.core")["faults"][0]["kind"] == "illegal-address"


def test_a_file_of_commands_stops_at_its_first_error_and_cannot_recurse_for_ever(lab):
    (lab.folder / "script").write_text("print 1\nprint nothing\nprint 2\n")
    (lab.folder / "loop").write_text("source loop\n")
    result = lab.command("attach", VALUES, "--batch", "--json", "-x", "script", "-ex", "source loop", status=1)
    answers = [json.loads(line) for line in result.stdout.splitlines()[1:]]
    assert [answer["command"] for answer in answers] == ["print 1", "print nothing", "source loop"]
    assert "more than 32 deep" in answers[-1]["error"]


def test_a_breakpoints_commands_run_at_its_stop_and_end_where_they_continue(lab, monkeypatch):
    """The tape's own commands after its first stop become the breakpoint's, so the driver is asked the same."""
    first, resume, *rest = SCRIPTS["next"].commands
    script = [first, "commands", "echo here", *rest[:3], "echo never", "end", resume, *rest[3:]]
    monkeypatch.setitem(SCRIPTS, "next", Script("flow", tuple(script)))
    text = play(lab, "next")[resume]["text"]
    assert ("here" in text, "never" in text) == (True, False)


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_shell_completion(lab, shell):
    def offered(*words):
        script = "autoload -U compinit && compinit -u -D\n" * (shell == "zsh") + lab.command("completion", shell).stdout
        call = f"COMP_WORDS=({' '.join(map(repr, words))}); COMP_CWORD={len(words) - 1}"
        call += "; _warpsight; echo ${COMPREPLY[*]}"
        script += f"try() {{ setopt ksharrays shwordsplit; {call}; }}; try" if shell == "zsh" else call
        return subprocess.check_output(
            [python_tool(shell) if shell == "zsh" else shell, "-c", script], text=True
        ).split()

    assert {"report", "release"} <= set(offered("warpsight", "re"))
    assert "engine" not in offered("warpsight", "e")
    assert "--slurm" in offered("warpsight", "job", "report", "--s")
    assert offered("warpsight", "run", "--", "python", "--") == offered("warpsight", "report", "") == []


def test_each_command_has_an_example_in_its_help(lab):
    commands = re.findall(r"^  (\w+) ", lab.command("--help").stdout.partition("SUBCOMMANDS")[2], re.M)
    assert len(commands) >= 15
    for command in commands:
        assert re.search(rf"Example: .*warpsight {command}", lab.command(command, "--help").stdout)
