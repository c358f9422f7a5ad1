"""On a shared GPU the driver was seen to lose a breakpoint's event. These edit a real tape in the same ways."""

import io
import struct
from dataclasses import dataclass

import pytest

from tests.support.debugging import line, play

ALL_DEVICES_SUSPENDED = 14

pytestmark = pytest.mark.unsanitized


@dataclass(frozen=True)
class Take:
    name: str
    outputs: list
    encoded: bytes

    @property
    def is_stop_event(self):
        return self.name == "getNextEvent" and self.outputs[0][0] == ALL_DEVICES_SUSPENDED


def takes_in(tape):
    """As tests/support/standin/tape.h has them."""
    stream = io.BytesIO(tape)

    def count():
        return struct.unpack("Q", stream.read(8))[0]

    while (start := stream.tell()) < len(tape):
        name, _, _, _ = stream.read(count()), stream.read(4), stream.read(count()), stream.read(4)
        outputs = [stream.read(count()) for _ in range(count())]
        yield Take(name.decode(), outputs, tape[start : stream.tell()])


def play_edited(lab, edit):
    def edit_tape(tape):
        takes = list(takes_in(tape))
        edit(takes, max(index for index, take in enumerate(takes) if take.is_stop_event))
        return b"".join(take.encoded for take in takes)

    transcript = play(lab, "values", edit_tape)
    assert transcript["cont"]["stop"] == {"reason": "breakpoint", "breakpoints": [2], "warps": 1}
    assert transcript["cont"]["focus"]["line"] == line("method") - 1
    assert transcript.value("mass") == "4.5"


def test_a_breakpoint_is_found_without_its_event(lab):
    def lose_event(takes, event):
        assert takes[event + 1].name == "acknowledgeSyncEvents"
        del takes[event : event + 2]

    play_edited(lab, lose_event)


def test_a_warp_that_has_not_left_the_end_of_its_step_is_no_trap(lab):
    def stay_once(takes, event):
        latest = {take.name: take for take in takes[:event]}
        takes[event:event] = [latest[name] for name in ("suspendDevice", "getDeviceInfo", "resumeDevice")]

    play_edited(lab, stay_once)
