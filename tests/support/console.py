"""Drives the debugger's console in a real terminal."""

import fcntl
import os
import pty
import re
import select
import signal
import struct
import subprocess
import termios
import time

PROMPT = "(warpsight) "


def _take_terminal():
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)


class Console:
    def __init__(self, lab, *arguments, **variables):
        self.terminal, far_end = pty.openpty()
        fcntl.ioctl(far_end, termios.TIOCSWINSZ, struct.pack("4H", 50, 200, 0, 0))
        self.process = subprocess.Popen(
            [str(word) for word in (*lab.prefix, lab.warpsight, *arguments)],
            env=lab.environment | {"TERM": "xterm"} | variables,
            cwd=lab.folder,
            stdin=far_end,
            stdout=far_end,
            stderr=far_end,
            start_new_session=True,
            preexec_fn=_take_terminal,
        )
        os.close(far_end)
        self.raw, self.unread = b"", ""

    def __enter__(self):
        self.greeting = self.read_until(PROMPT)
        return self

    def __exit__(self, kind, *_):
        try:
            if kind is None and self.process.poll() is None:
                self.type("\x04")
                self.process.wait(30)
        finally:
            self.process.kill()
            self.process.wait()
            os.close(self.terminal)

    def type(self, keys):
        os.write(self.terminal, keys.encode())

    def read_until(self, text, seconds=40):
        """What has been shown since the last time, without colours."""
        deadline = time.monotonic() + seconds
        while text not in self.unread:
            assert select.select([self.terminal], [], [], max(deadline - time.monotonic(), 0))[0], self.unread
            try:
                data = os.read(self.terminal, 65536)
            except OSError:
                raise AssertionError(f"it ended without {text!r}: {self.unread}") from None
            self.raw += data
            self.unread = re.sub(r"\x1b\[[0-9;?]*[a-zA-Z]|\r", "", self.unread + data.decode(errors="replace"))
        shown, _, self.unread = self.unread.partition(text)
        return shown

    def ask(self, keys):
        self.type(keys + "\n")
        self.read_until("\n")
        return self.read_until(PROMPT)

    def interrupt(self):
        self.type("\x03")
        return self.read_until(PROMPT)
