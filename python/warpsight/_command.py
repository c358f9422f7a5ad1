"""Finds and runs the command.

`shutil`, `subprocess` and `tempfile` are slow to load, so the package imports them where it uses them.
"""

import os
import stat
from collections.abc import Mapping, Sequence

Target = int | str | os.PathLike[str]
Option = Target | float | bool | list[str] | None
AGENT = "lib/warpsight/libwarpsight-agent.so"


class Error(Exception):
    """The command could not do it. The message says why."""


def prefix() -> str:
    """The installation that this module is part of, or else that of the command on the PATH."""
    import shutil

    starts = [__file__, *filter(None, [shutil.which("warpsight")])]
    for folder in map(os.path.realpath, starts):
        while folder != "/":
            folder = os.path.dirname(folder)
            # Any user can put a `bin/warpsight` in a shared folder such as /tmp.
            if os.stat(folder).st_mode & stat.S_ISVTX:
                break
            if os.path.exists(os.path.join(folder, AGENT)):
                return folder
    raise Error("the warpsight command is not installed beside this module, nor on the PATH")


def executable() -> str:
    return os.path.join(prefix(), "bin/warpsight")


def word_for(target: Target) -> str:
    """Only an int is a pid. A path gets its folder, so that it is never taken for a pid or an option."""
    return str(target) if isinstance(target, int) else os.path.abspath(target)


def flags_for(options: Mapping[str, Option]) -> list[str]:
    """`on_fault="hold"` gives `--on-fault=hold`, True a bare flag, and a list the flag once for each item."""
    flags = []
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if value is True:
            flags.append(flag)
        elif value is not None and value is not False:
            flags += [f"{flag}={item}" for item in (value if isinstance(value, list) else [value])]
    return flags


def complaint_in(errors: str) -> str:
    return errors.strip().removeprefix("warpsight: ")


def output_of(words: Sequence[str]) -> str:
    """A report that fails may still have the host's stacks, so only a command with no output raises."""
    import subprocess

    result = subprocess.run(
        [executable(), *words], stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8", errors="replace"
    )
    if result.returncode != 0 and not result.stdout:
        raise Error(complaint_in(result.stderr))
    return result.stdout
