"""A small client of the Debug Adapter Protocol, for machines that have no Node.js."""

import json
import os
import select
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

Message = dict[str, Any]
FOCUS = 1


class Refused(RuntimeError):
    pass


def framed(message: object) -> bytes:
    body = json.dumps(message).encode()
    return b"Content-Length: %d\r\n\r\n%s" % (len(body), body)


class Editor:
    def __init__(
        self, command: Sequence[object], environment: Mapping[str, str] | None = None, *, is_ordered: bool = True
    ) -> None:
        self.process = subprocess.Popen(
            [str(word) for word in command], env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
        )
        assert self.process.stdin and self.process.stdout
        self.to_adapter, self.from_adapter = self.process.stdin, self.process.stdout
        self.is_ordered = is_ordered
        self.seq = 0
        self.unread = b""
        self.received: list[Message] = []
        self.untaken: list[Message] = []

    def __enter__(self) -> "Editor":
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        try:
            self.to_adapter.close()
            assert kind is not None or self.process.wait(30) == 0
        finally:
            self.process.terminate()
            self.from_adapter.close()
            self.process.wait(30)

    def _receive(self, deadline: float) -> None:
        while True:
            header, has_header, rest = self.unread.partition(b"\r\n\r\n")
            if has_header and len(rest) >= (length := int(header.removeprefix(b"Content-Length: "))):
                break
            is_ready = select.select([self.from_adapter], [], [], max(deadline - time.monotonic(), 0))[0]
            more = os.read(self.from_adapter.fileno(), 1 << 20) if is_ready else b""
            if not more:
                raise RuntimeError(f"the adapter says no more, after {self.received[-6:]}")
            self.unread += more
        message, self.unread = json.loads(rest[:length]), rest[length:]
        assert not self.is_ordered or message["seq"] == len(self.received) + 1, (message, self.received[-3:])
        self.received.append(message)
        self.untaken.append(message)

    def take(self, is_wanted: Callable[[Message], bool]) -> Message:
        deadline = time.monotonic() + 60
        while not (found := next(filter(is_wanted, self.untaken), None)):
            self._receive(deadline)
        self.untaken.remove(found)
        return found

    def message(self, command: str, **arguments: object) -> bytes:
        self.seq += 1
        return framed({"seq": self.seq, "type": "request", "command": command, "arguments": arguments})

    def response(self, seq: int) -> Message:
        return self.take(lambda message: message.get("request_seq") == seq)

    def ask(self, command: str, **arguments: object) -> Any:
        self.to_adapter.write(self.message(command, **arguments))
        response = self.response(self.seq)
        if not response["success"]:
            raise Refused(response["message"])
        return response.get("body")

    def event(self, name: str) -> Any:
        return self.take(lambda message: message.get("event") == name)["body"]

    def printed(self, category: str) -> str:
        bodies = [message["body"] for message in self.received if message.get("event") == "output"]
        return "".join(body["output"] for body in bodies if body["category"] == category)

    def wait_for_output(self, category: str, text: str) -> None:
        while text not in self.printed(category):
            self.event("output")

    def begin(self, request: str, **configuration: object) -> None:
        self.ask("initialize", adapterID="warpsight", supportsProgressReporting=True, supportsInvalidatedEvent=True)
        self.ask(request, **configuration)
        self.event("initialized")

    def move(self, command: str, **arguments: object) -> Any:
        self.ask(command, **{"threadId": FOCUS} | arguments)
        return self.event("stopped")

    def stack(self, thread: int = FOCUS) -> Any:
        """Without the host's frames at the launch."""
        frames = self.ask("stackTrace", threadId=thread)["stackFrames"]
        return [frame for frame in frames if "instructionPointerReference" in frame]

    def scope(self, frame: Message, index: int = 0) -> Any:
        return self.ask("scopes", frameId=frame["id"])["scopes"][index]

    def unfold(self, parent: Message) -> dict[str, Message]:
        children = self.ask("variables", variablesReference=parent["variablesReference"])["variables"]
        return {child["name"]: child for child in children}

    def type(self, text: str, frame: Message | None = None) -> Any:
        return self.ask("evaluate", expression=text, context="repl", frameId=frame and frame["id"])["result"]
