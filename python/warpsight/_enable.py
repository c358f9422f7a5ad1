"""Loads the agent into this process, and shows its faults where Python shows errors."""

import json
import os
import sys
from types import TracebackType
from typing import Any

from ._checks import check_now
from ._command import AGENT, Error, Option, executable, flags_for, output_of, prefix
from ._records import Report
from ._reports import last_fault

NOT_INITIALIZED = 3
_is_showing_faults = False
_last_shown: str | None = None
_findings_seen = 0


def new_fault() -> Report | None:
    """The last fault, unless it has been given before. It never raises, since its callers are handling an error."""
    global _last_shown
    try:
        fault = last_fault()
    except (Error, OSError):
        return None
    if fault is None or fault.dump == _last_shown:
        return None
    _last_shown = fault.dump
    return fault


def count_new_findings() -> int:
    """Those of `--check` since the last call. They raise no error, so somebody has to ask."""
    global _findings_seen
    earlier, _findings_seen = _findings_seen, check_now()
    return _findings_seen - earlier


def _show_faults_with_errors() -> None:
    global _is_showing_faults
    if _is_showing_faults:
        return
    _is_showing_faults = True
    earlier_hook = sys.excepthook

    def show_error(kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
        if isinstance(error, Exception) and hasattr(error, "add_note") and (fault := new_fault()):
            error.add_note("warpsight: " + str(fault).partition("\n")[0])
        earlier_hook(kind, error, traceback)

    def show_in_cell(result: Any) -> None:
        if (count_new_findings() or result.error_in_exec is not None) and (fault := new_fault()):
            sys.modules["IPython.display"].display(fault)

    sys.excepthook = show_error
    if "IPython.display" in sys.modules and (shell := sys.modules["IPython"].get_ipython()):
        from ._cells import save_cells

        shell.events.register("post_run_cell", show_in_cell)
        save_cells(shell.compile)


def _has_cuda_started() -> bool:
    import ctypes

    try:
        driver = ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD)
    except OSError:
        return False
    return bool(driver.cuDeviceGetCount(ctypes.byref(ctypes.c_int())) != NOT_INITIALIZED)


def enable(**options: Option) -> None:
    """Gives this process and its children what `warpsight run` gives. Call it before CUDA starts.

    The options are those of `run`, as in `enable(on_fault="hold")`.
    """
    import ctypes
    import warnings

    variables = json.loads(output_of(["env", "--json", *flags_for(options)]))
    if "NSIGHT_CUDA_DEBUGGER" in os.environ:
        del variables["NSIGHT_CUDA_DEBUGGER"]  # The user's 0 stands.
    os.environ.update(variables)
    _show_faults_with_errors()
    has_agent, is_late = hasattr(ctypes.CDLL(None), "warpsight_enable"), _has_cuda_started()
    if has_agent and is_late and flags_for(options):
        warnings.warn("warpsight: CUDA has started, so the options count only in child processes", stacklevel=2)
    if has_agent or os.environ["NSIGHT_CUDA_DEBUGGER"] == "0":
        return
    path = os.path.join(prefix(), AGENT)
    if is_late:
        ctypes.CDLL(path).warpsight_start_injected(os.fsencode(executable()), b"")
        warnings.warn(
            "warpsight: CUDA has already started. 'warpsight report' and 'attach' can now read this process, but its "
            "faults are not caught, and its launches and tensors not recorded. Call enable() before CUDA is used.",
            stacklevel=2,
        )
    elif ctypes.CDLL(path, ctypes.RTLD_GLOBAL).warpsight_enable() != 0:
        raise Error("this system does not let the agent redirect dlsym; start Python with 'warpsight run'")


def load_ipython_extension(_shell: object) -> None:
    """For `%load_ext warpsight`."""
    enable()
