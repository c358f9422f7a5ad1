"""The debugger, through its console's JSON."""

import contextlib
from typing import IO, Any, cast

from ._command import Error, Option, Target, complaint_in, executable, flags_for, word_for
from ._records import Record, record_in


class Debugger:
    """Use it in a `with` block. Leaving that detaches, and the program runs on."""

    def __init__(self, target: Target, **options: Option) -> None:
        import subprocess
        import tempfile

        self._errors = tempfile.TemporaryFile("w+")  # noqa: SIM115 - it lives until `close`.
        self._console = subprocess.Popen(
            [executable(), "attach", word_for(target), "--json", *flags_for(options)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            encoding="utf-8",
        )
        self._unanswered = 1
        try:
            self.stop = self._answer()
        except Error:
            self.close()
            raise

    def __enter__(self) -> "Debugger":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _answer(self) -> Record:
        """Answers that an interrupt has left unread are passed over."""
        while self._unanswered > 0:
            line = cast(IO[str], self._console.stdout).readline()
            if not line:
                self._errors.seek(0)
                raise Error(complaint_in(self._errors.read()) or "the debugger has ended")
            self._unanswered -= 1
        answer = record_in(line)
        if answer.error is not None:
            raise Error(answer.error)
        return answer

    def run(self, command: str) -> Record:
        """One command of the console. Its answer has `text`, and the fields that docs/debugger.md lists."""
        if "\n" in command or command.strip()[:1] in ("", "#"):
            raise Error("give one command, on one line")
        with contextlib.suppress(BrokenPipeError):
            print(command, file=self._console.stdin, flush=True)
        self._unanswered += 1
        return self._answer()

    def value(self, expression: str) -> str:
        """As `print` shows it."""
        return str(self.run(f"print {expression}").value)

    def array(self, buffer: str) -> Any:
        """A tensor, or an array such as `ptr[0]@1024`, as NumPy's."""
        import tempfile

        import numpy  # type: ignore[import-not-found, unused-ignore]

        with tempfile.TemporaryDirectory() as folder:
            self.run(f'dump value "{folder}/buffer.npy" {buffer}')
            return numpy.load(f"{folder}/buffer.npy")

    def close(self) -> None:
        import signal

        if self._unanswered > 0:
            self._console.send_signal(signal.SIGINT)
        self._console.communicate()
        self._errors.close()


def attach(target: Target, **options: Option) -> Debugger:
    """As `warpsight attach`, on a pid or a dump."""
    return Debugger(target, **options)
