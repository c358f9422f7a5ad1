"""The command's JSON as objects. docs/report.md and docs/jobs.md describe the fields."""

import json
from collections.abc import Callable, Iterable
from typing import Any


class Record:
    """A JSON object whose fields are attributes."""

    def __init__(self, fields: dict[str, Any]) -> None:
        self.__dict__.update(fields)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"there is no field {name!r}; there are {', '.join(vars(self))}")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Record) and vars(self) == vars(other)

    def __repr__(self) -> str:
        return f"Record({', '.join(f'{name}={value!r}' for name, value in vars(self).items())})"


def record_in(text: str) -> Record:
    record: Record = json.loads(text, object_hook=Record)
    return record


class Shown(Record):
    """It prints as the command's text does, and shows in a notebook as its page."""

    __slots__ = ("_page", "_text")

    def __init__(self, answer: str, text: Callable[[], str], page: Callable[[], str]) -> None:
        super().__init__(vars(record_in(answer)))
        self._text, self._page = text, page

    def __repr__(self) -> str:
        return self._text().rstrip("\n")

    def _repr_html_(self) -> str:
        import html

        # In a frame of its own, so that the page's style stays out of the notebook.
        style = "width:100%;height:34rem;border:0;resize:vertical"
        return f'<iframe sandbox style="{style}" srcdoc="{html.escape(self._page())}"></iframe>'


class Report(Shown):
    process: Record
    job: Record | None
    verdict: Record | None
    faults: list[Record]
    kernels: list[Record]
    host_threads: list[Record]
    notes: list[str]


class JobReport(Shown):
    job: Record
    summary: str
    odd: list[Record]
    groups: list[Record]
    missing: list[int]
    notes: list[str]


class ProcessList(list[Record]):
    def __init__(self, processes: Iterable[Record], text: str) -> None:
        super().__init__(processes)
        self._text = text

    def __repr__(self) -> str:
        return self._text.rstrip("\n")

    def _repr_html_(self) -> str:
        import html

        return f"<pre>{html.escape(self._text)}</pre>"
