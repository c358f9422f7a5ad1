from collections import Counter

from tests.support.scenarios import line_of, stack_of

HANGS = "tests/programs/hangs.cu"
STUCK = "examples/stuck.cu"


def threads_by_stack(kernel):
    """The clock is read in an inlined function of its own, which a spinning thread may or may not be in."""
    threads = Counter()
    for group in kernel["groups"]:
        stack = tuple(frame for frame in stack_of(group) if frame[0] not in ("now", "nanoseconds"))
        threads[stack, group["waiting_at"]] += group["threads"]
    return threads


def test_the_waiting_and_the_awaited_threads_are_told_apart(hang_report):
    report = hang_report("stuck")
    (kernel,) = report["kernels"]
    assert (kernel["name"], kernel["grid_dim"], kernel["block_dim"]) == ("sum_tiles", [8, 1, 1], [128, 1, 1])
    polling = (
        ("wait_for_tile", line_of(STUCK, "while (*published")),
        ("sum_tiles", line_of(STUCK, "threadIdx.x < 32")),
    )
    waiting = (("sum_tiles", line_of(STUCK, "__syncthreads")),)
    assert threads_by_stack(kernel) == {(waiting, "block-barrier"): 768, (polling, None): 256}
    assert kernel["groups"][0]["warps"] == 24
    assert report["faults"] == []
    assert report["devices"][0]["arch"].startswith("sm_")


def test_one_function_is_split_by_its_callers(hang_report):
    (kernel,) = hang_report("calls")["kernels"]
    spin = ("spin", line_of(HANGS, "@spin"))
    again = ("descend", line_of(HANGS, "@descend-again"))
    descent = (("descend", line_of(HANGS, "@descend-bottom")), again, again)
    assert threads_by_stack(kernel) == {
        ((spin, ("three_callers", line_of(HANGS, "@first-caller"))), None): 16,
        ((spin, ("three_callers", line_of(HANGS, "@second-caller"))), None): 112,
        ((spin, *descent, ("three_callers", line_of(HANGS, "@third-caller"))), None): 64,
    }
    assert not any(group["callers_sampled"] for group in kernel["groups"])


def test_kernels_on_two_streams_have_their_own_shapes(hang_report):
    kernels = hang_report("two", lambda report: len(report["kernels"]) == 2)["kernels"]
    assert [(k["name"], k["full_name"], k["grid_dim"], k["block_dim"]) for k in kernels] == [
        ("shaped", "shaped<int, 4>", [2, 3, 1], [5, 4, 2]),
        ("shaped", "shaped<float, 8>", [1, 1, 2], [32, 1, 1]),
    ]
    assert [sum(group["threads"] for group in kernel["groups"]) for kernel in kernels] == [240, 64]


def test_a_loop_after_a_barrier_is_not_called_a_wait(hang_report):
    (kernel,) = hang_report("loop")["kernels"]
    assert threads_by_stack(kernel) == {((("loop_after_barrier", line_of(HANGS, "@after-barrier")),), None): 16 * 256}
