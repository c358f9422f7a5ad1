"""Drives the debugger, and holds the scripts that run live on a GPU and from tapes of the driver's replies in CI."""

import json
import lzma
from dataclasses import dataclass

from tests.support.scenarios import FIXTURES, line_of

DEBUGGEE = "tests/programs/debuggee.cu"
TAPES = FIXTURES / "tapes"


def line(mark):
    return line_of(DEBUGGEE, f"@{mark}")


def at(mark):
    return f"debuggee.cu:{line(mark)}"


def flags(commands):
    return ["--batch", "--json", *(word for command in commands for word in ("-ex", command))]


class Transcript:
    """The answers of a session, by command. A command that was given more than once has a list."""

    def __init__(self, output):
        self.answers = [json.loads(text) for text in output.splitlines()]
        self.errors = {answer["command"]: answer["error"] for answer in self.answers if answer["error"]}

    def all(self, command):
        return [answer for answer in self.answers if answer["command"] == command]

    def __getitem__(self, command):
        (answer,) = self.all(command)
        return answer

    def value(self, expression):
        return self[f"print {expression}"]["value"]

    def lines(self, command):
        return [answer["focus"]["line"] for answer in self.all(command)]

    def variables(self, command="info locals", index=0):
        return {one["name"]: one["value"] for one in self.all(command)[index]["variables"]}


def converse(lab, *words, commands, status=0, **variables):
    """`words` are "attach" and a target, or "debug", "--" and a program."""
    return Transcript(lab.command(words[0], *flags(commands), *words[1:], status=status, **variables).stdout)


@dataclass(frozen=True)
class Script:
    mode: str
    commands: tuple


def _through_flow(setting, step, count):
    return Script("flow", (setting, "tbreak flow if @blockIdx(0) && @threadIdx(1)", "continue", *[step] * count))


SCRIPTS = {
    "step": _through_flow("set step-moves warp", "step", 34),
    "step-all": _through_flow("set step-moves all", "step", 34),
    "next": Script(
        "flow",
        (
            *("break flow", "continue", "cuda thread 2", "info warps", *["next"] * 7, "info lanes", "warpwatch value"),
            *("info blocks", "info cuda warps", f"until {line('result')}", "print value", "stepi", "nexti", "step 2"),
        ),
    ),
    "block": Script("flow", ("set step-moves block", "start", "next", "step", "finish", "info warps")),
    "breakpoints": Script(
        "flow",
        (
            *("break twice<float>", f"log {at('exchange')} me={{me}}", "condition 2 me == 63", "tbreak clamped"),
            *(f"tbreak {at('bottom')} if @blockIdx(1,0,0) && @threadIdx(33,0,0)", "disable 1 3", "continue", "bt"),
            *(
                "warpwatch n, threadIdx.x",
                "info lanes",
                "up 2",
                "print n",
                "finish",
                "info breakpoints",
                "delete 2",
                "enable 3",
                "cont",
                "where",
                "fin",
            ),
        ),
    ),
    "values": Script(
        "values",
        (
            *(f"break {at('store')}", "continue", "cuda thread 3", "bt", "info args", "up", "info locals", "up"),
            *("info locals", "info args", "print table", "print weights", "print managed_total", "print *in_tile"),
            *(
                "set var small = -7",
                "print small",
                "set var particle.id = 500",
                "print flags.level = -8",
                "print flags",
            ),
            *("print half = 0.1", "print tile[1][0] += 8", "print table[3] = 1", "print out[100] = 1000000"),
            *("print *(int*)0x7000000000", "frame 0", "print particle.id", "print doubled = 70", "print $R0 = $R0"),
            *("print $P0 = $P0", "print $UR4 = $UR4", "finish", "break weighed", "cont", "print mass", "info contexts"),
        ),
    ),
}


def play_live(lab, name, program, **variables):
    script = SCRIPTS[name]
    running = lab.run(program, script.mode, options=["--wait-for-debugger"]).wait_for("waits for a debugger")
    transcript = converse(lab, "attach", running.pid, commands=script.commands, **variables)
    assert running.status() == 0, running.errors
    transcript.total = int(running.output.split("total: ")[1])
    return transcript


def play(lab, name, edit_tape=bytes):
    if lab.is_gpu:
        return play_live(lab, name, lab.programs / "debuggee")
    tape = lab.folder / "tape"
    tape.write_bytes(edit_tape(lzma.decompress((TAPES / f"{name}.xz").read_bytes())))
    running = lab.start("calls", options=["--wait-for-debugger"]).wait_for("waits for a debugger")
    try:
        transcript = converse(lab, "attach", running.pid, commands=SCRIPTS[name].commands, STANDIN_TAPE=str(tape))
    finally:
        misses = tape.with_suffix(".misses")
        assert not misses.exists(), f"the driver is now asked other things; record again:\n{misses.read_text()[:500]}"
    running.assert_unharmed()
    return transcript
