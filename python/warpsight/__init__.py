"""A debugger for CUDA programs that are already running. The module runs `warpsight`, and reads its JSON."""

from ._checks import Protection, check_now, protect
from ._command import Error
from ._debugger import Debugger, attach
from ._enable import enable, load_ipython_extension
from ._records import JobReport, ProcessList, Record, Report
from ._reports import job_report, last_fault, ps, report, snapshot

__all__ = [
    "Debugger",
    "Error",
    "JobReport",
    "ProcessList",
    "Protection",
    "Record",
    "Report",
    "attach",
    "check_now",
    "enable",
    "job_report",
    "last_fault",
    "load_ipython_extension",
    "protect",
    "ps",
    "report",
    "snapshot",
]
