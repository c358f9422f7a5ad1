"""Jupyter's kernel gives each cell a file's name, but writes no file. A report needs one, to quote the user's line."""

import atexit
import contextlib
import linecache
import os
from typing import Any

_saved: set[str] = set()


def _save(path: str) -> None:
    folder = os.path.dirname(path)
    if os.path.basename(folder) != f"ipykernel_{os.getpid()}":
        return
    # A cell must run whether or not it can be saved.
    with contextlib.suppress(OSError):
        os.makedirs(folder, 0o700, exist_ok=True)
        if os.lstat(folder).st_uid != os.geteuid():
            return
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            _saved.add(path)
            file.write("".join(linecache.getlines(path)).encode(errors="replace"))
        os.utime(path, (0, 0))  # A file that is newer than its process counts as edited since, and is not quoted.


def _remove_saved(owner: int) -> None:
    for path in _saved if os.getpid() == owner else ():
        with contextlib.suppress(OSError):
            os.remove(path)


def save_cells(compiler: Any) -> None:
    """Those that IPython's `compiler` has had, and all that it will get. They are removed when the kernel ends."""
    cache = compiler.cache

    def cache_and_save(*arguments: Any, **options: Any) -> Any:
        _save(path := cache(*arguments, **options))
        return path

    compiler.cache = cache_and_save
    atexit.register(_remove_saved, os.getpid())
    for path in list(linecache.cache):
        _save(path)
