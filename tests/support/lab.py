"""Runs warpsight and the programs that it debugs, on the stand-in driver or on a real GPU."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

from tests.support.scenarios import FIXTURES, ROOT, SCENARIOS

BUILD = Path(os.environ.get("WARPSIGHT_BUILD", ROOT / "build/test"))
SUPPORT = ROOT / "build/test/tests"  # Never sanitized: it is loaded into programs that are not.
ABORTED = -signal.SIGABRT
CUDA_ERROR = 3


def wait_until(condition, what, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what() if callable(what) else what}"
        time.sleep(0.01)
    return result


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def _restore_signals():
    """A test run in the background, or under nohup, inherits these as ignored."""
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


class Program:
    def __init__(self, command, environment, stem):
        self._output, self._errors = stem.with_suffix(".out"), stem.with_suffix(".err")
        with self._output.open("w") as output, self._errors.open("w") as errors:
            self.process = subprocess.Popen(
                [str(word) for word in command],
                env=environment,
                cwd=stem.parent,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                start_new_session=True,
                preexec_fn=_restore_signals,
            )
        self.pid = self.process.pid

    @property
    def output(self):
        return self._output.read_text(errors="replace")

    @property
    def errors(self):
        return self._errors.read_text(errors="replace")

    def wait_for(self, text, seconds=60):
        def has_said_it():
            has_ended = self.process.poll() is not None
            said = text in self.output or text in self.errors
            assert said or not has_ended, f"it ended without {text!r}: {self.output}{self.errors[-3000:]}"
            return said

        wait_until(has_said_it, lambda: f"{text!r} in: {self.output}{self.errors[-3000:]}", seconds)
        return self

    def signal(self, number):
        self.process.send_signal(number)

    def status(self, seconds=30):
        return self.process.wait(seconds)

    def assert_unharmed(self):
        self.signal(signal.SIGUSR1)
        assert self.status() == 0, (self.status(), self.errors)
        assert "result: cudaSuccess" in self.output

    def end(self):
        if self.process.poll() is None:
            os.killpg(self.pid, signal.SIGKILL)
            self.process.wait()


class Lab:
    """One test's folder and processes."""

    def __init__(self, folder, is_gpu):
        self.folder, self.is_gpu = folder, is_gpu
        self.warpsight = BUILD / "bin/warpsight"
        self.programs = BUILD / "programs" if is_gpu else SUPPORT
        self.prefix = []
        self.started = []
        self.log = folder / "lab.log"
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("WARPSIGHT_ON", "NSIGHT_", "LD_PRELOAD"))}
        self.environment = inherited | {"XDG_STATE_HOME": str(folder / "state"), "STANDIN_DIR": str(folder)}
        self.environment |= {"XDG_CONFIG_HOME": str(folder / "config"), "WARPSIGHT_LOG": ""}
        self.environment["TRITON_CACHE_DIR"] = str(folder / "triton")
        if not is_gpu:
            self.environment["LD_LIBRARY_PATH"] = str(SUPPORT / "standin")
            return
        self.environment["WARPSIGHT_LOG"] = f"info:{self.log}"  # A failure on a GPU may not come again.
        if "PYTEST_XDIST_WORKER" in os.environ:
            # Parallel tests queue for the kernel driver's one lock.
            (folder / "config/warpsight").mkdir(parents=True)
            (folder / "config/warpsight/config.toml").write_text('timeout = "40s"\n')

    def launch(self, *command, **variables):
        stem = self.folder / f"program{len(self.started)}"
        self.started.append(Program([*self.prefix, *command], self.environment | variables, stem))
        return self.started[-1]

    def run(self, *command, options=(), **variables):
        """Starts a command under `warpsight run`."""
        if not self.is_gpu:
            # Set on the way, because a sanitized warpsight must not get it.
            preload = variables.pop("LD_PRELOAD", f"{self.programs}/standin/libstandin_kernel_driver.so")
            script = f'LD_PRELOAD="{preload}:$LD_PRELOAD" exec "$@"'
            command = ("sh", "-c", script, "sh", *command)
        return self.launch(self.warpsight, "run", *options, "--", *command, **variables)

    def start(self, name, *extras, options=(), script="", program="standin_program", **variables):
        """Starts a scenario. `extras` are the program's options; `script` is for the stand-in alone."""
        scenario = SCENARIOS[name]
        if self.is_gpu:
            return self.run(
                self.programs / scenario.program, *scenario.arguments, *extras, options=options, **variables
            )
        words = [script, *extras, "fault" if scenario.faults else "", name if name in ("exited", "assert") else ""]
        defaults = {"STANDIN_DUMP": str(self.fixtures / scenario.dump.name), "STANDIN_SCRIPT": " ".join(words)}
        if name == "exited":
            defaults["STANDIN_FATAL_PAGE"] = "0x7f0000000000"
        return self.run(self.programs / program, *extras, options=options, **defaults | variables)

    fixtures = FIXTURES

    def command(self, *arguments, status=0, **variables):
        result = subprocess.run(
            [str(word) for word in [*self.prefix, self.warpsight, *arguments]],
            env=self.environment | variables,
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result

    def json(self, *arguments, **variables):
        return json.loads(self.command(*arguments, "--json", **variables).stdout)

    def refusal(self, *arguments, status=1, **variables):
        result = self.command(*arguments, status=status, **variables)
        assert result.stdout == ""
        return result.stderr

    def row(self, pid):
        return next((row for row in self.json("ps")["processes"] if row["pid"] == pid), None)

    def wait_for_state(self, pid, state):
        def row_in_state():
            row = self.row(pid)
            return row if row and row["state"] == state else None

        return wait_until(row_in_state, lambda: f"state {state} in {self.row(pid)}")

    def journal(self, program):
        """What the stand-in has been asked to do."""
        path = self.folder / f"{program.pid}.journal"
        return path.read_text().splitlines() if path.exists() else []

    def catch(self, name, mode, *extras, **variables):
        """Runs a scenario into its fault. Returns the program and the JSON report that --on-fault-exec got."""
        report = self.folder / f"report{len(self.started)}.json"
        options = ["--on-fault", mode, "--on-fault-exec", f"cat >{report}.new && mv {report}.new {report}"]
        program = self.start(name, *extras, options=options, **variables)
        wait_until(report.exists, lambda: f"a report from: {program.output}{program.errors[-3000:]}")
        return program, json.loads(report.read_text())

    def whereabouts(self, program):
        """What a program and its children wait for. A hang on a GPU may not come again."""
        threads = f"ps -L -o pid,tid,stat,wchan:24,comm --sid {program.pid}"
        stacks = f"timeout 20 {self.warpsight} report {program.pid} --gpu never --full"
        return subprocess.getoutput(f"{threads}; {stacks}")

    def close(self):
        for program in self.started:
            program.end()
