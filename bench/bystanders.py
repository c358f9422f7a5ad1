"""Other processes on the GPU spoil a figure, so the table names them."""

import json
import time

from bench.tools import WARPSIGHT, measure, show


def gpu_users() -> dict[int, str]:
    processes = json.loads(measure([WARPSIGHT, "ps", "--json"]).output)["processes"]
    return {process["pid"]: process["command"] for process in processes if process["owns_context"]}


def wait_for_free_gpu(name: str, from_the_start: set[int], patience: float = 30) -> None:
    """Waits for what an earlier benchmark has left: a killed program keeps its GPU for a while."""
    deadline = time.monotonic() + patience
    while set(users := gpu_users()) - from_the_start and time.monotonic() < deadline:
        time.sleep(0.2)
    if users:
        listed = ", ".join(f"{pid} {command!r}" for pid, command in users.items())
        show(f"Other processes on the GPU before {name}", listed, "none", False)
