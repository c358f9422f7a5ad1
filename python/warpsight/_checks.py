"""What a program can ask of `--check`. src/agent/check/python_requests.cpp is the other side."""

from typing import Any, Protocol

from ._command import Error

# By the agent's answer.
REFUSALS = (
    None,
    "memory is not checked; start Python with 'warpsight run --check memory', or call enable(check='memory') first",
    "it is not guarded, since it is not on a GPU, is in a graph's or a MemPool's pool, or was over --check-budget",
    "it is a view of part of a tensor, and only the whole can be protected",
    "a graph is being captured",
    "the driver refuses, as it does after a CUDA error",
)


class Tensor(Protocol):
    @property
    def nbytes(self) -> int: ...
    def data_ptr(self) -> int: ...


def _agents(name: str) -> Any:
    """None if the agent is not loaded."""
    import ctypes

    return getattr(ctypes.CDLL(None), name, None)


def check_now() -> int:
    """Waits up to 5 s for the GPU, and has all that the checks can see reported. Returns the count of findings."""
    function = _agents("warpsight_check_now")
    return int(function()) if function else 0


def _set_read_only(tensor: Tensor, is_wanted: bool) -> str | None:
    from ctypes import c_bool, c_uint64

    function = _agents("warpsight_protect")
    answer: int = function(c_uint64(tensor.data_ptr()), c_uint64(tensor.nbytes), c_bool(is_wanted)) if function else 1
    return REFUSALS[answer]


class Protection:
    """It lasts until `end`, or the end of its `with` block, or else until the tensor is freed."""

    def __init__(self, tensor: Tensor) -> None:
        self._tensor = tensor

    def end(self) -> None:
        if refusal := _set_read_only(self._tensor, False):
            raise Error(f"cannot end the tensor's protection: {refusal}")

    def __enter__(self) -> "Protection":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            self.end()
        else:  # The error is probably the fault that the user was waiting for.
            _set_read_only(self._tensor, False)


def protect(tensor: Tensor) -> Protection:
    """Makes a PyTorch tensor read-only, so that the next write to it is reported. It needs `--check memory`."""
    if refusal := _set_read_only(tensor, True):
        raise Error(f"cannot protect the tensor: {refusal}")
    return Protection(tensor)
