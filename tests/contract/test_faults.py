import pytest

from tests.support.scenarios import line_of, stack_of

FAULTS = "tests/programs/faults.cu"
FAR_AWAY = 4 << 36


def assert_place(fault, kind, kernel, marker):
    assert (fault["kind"], fault["kernel"]) == (kind, kernel)
    assert (kernel, line_of(FAULTS, marker)) in stack_of(fault)


def assert_guilty_thread(fault, is_provable=True):
    """A thread may be left unnamed where it cannot be proved, but a named one must be the right one."""
    assert fault["block_idx"] == [1, 0, 0]
    assert fault["thread_is_exact"] or not is_provable
    assert fault["thread_idx"] == ([13, 0, 0] if fault["thread_is_exact"] else [0, 0, 0])


@pytest.mark.parametrize(("name", "operation"), [("store", "store"), ("atomic", "atomic")])
def test_illegal_address_with_its_registers_intact(fault_of, name, operation):
    fault = fault_of(name)
    assert_place(fault, "illegal-address", f"bad_{name}", f"@{name}")
    assert fault["access"] == {"operation": operation, "space": "global", "size": 4}
    assert fault["arguments"][1] == {"type": "long long", "value": str(1 << 36), "memory": []}
    assert_guilty_thread(fault, is_provable=fault["has_pages"])
    if fault["has_pages"]:
        assert int(fault["address"], 16) == fault["data"] + FAR_AWAY
    else:
        assert fault["address"] is None
        assert fault["guessed_thread"] == [13, 0, 0]


@pytest.mark.parametrize(
    ("name", "kernel", "marker"),
    [("load", "bad_load", "@load"), ("side-stream", "bad_load", "@load"), ("graph", "graph_middle", "@graph")],
)
def test_a_load_that_overwrites_its_own_address(fault_of, name, kernel, marker):
    fault = fault_of(name)
    assert_place(fault, "illegal-address", kernel, marker)
    assert fault["instruction"].startswith("LDG")
    assert_guilty_thread(fault, is_provable=False)
    assert fault["address"] is None or int(fault["address"], 16) == fault["data"] + FAR_AWAY
    if fault["has_pages"]:
        assert int(fault["page"], 16) == fault["data"] + FAR_AWAY


def test_a_warp_that_has_exited(fault_of):
    fault = fault_of("exited")
    assert_place(fault, "illegal-address", "bad_last_store", "@exited")
    assert (fault["warp_exited"], fault["block_idx"], fault["thread_idx"]) == (True, None, None)


@pytest.mark.parametrize(
    ("name", "kind", "kernel"),
    [
        ("last-misaligned", "misaligned-address", "bad_last_alignment"),
        ("last-shared", "shared-out-of-range", "bad_last_shared"),
    ],
)
def test_other_faults_in_a_kernels_last_instruction(fault_of, name, kind, kernel):
    assert_place(fault_of(name), kind, kernel, f"@{name}")


def test_misaligned_address(fault_of):
    fault = fault_of("misaligned")
    assert_place(fault, "misaligned-address", "bad_alignment", "@misaligned")
    assert_guilty_thread(fault)
    assert fault["access"]["size"] == 8
    assert int(fault["address"], 16) == fault["data"] + 8 * 77 + 2


@pytest.mark.parametrize("space", ["shared", "local"])
def test_out_of_range(fault_of, space):
    fault = fault_of(space)
    assert_place(fault, f"{space}-out-of-range", f"bad_{space}", f"@{space}")
    assert_guilty_thread(fault)
    assert fault["access"] == {"operation": "store", "space": space, "size": 4}
    assert int(fault["address"], 16) >= 4 << 20


def test_assert_has_its_text(fault_of):
    fault = fault_of("assert")
    assert_place(fault, "assert", "one_assert", "@assert")
    assert_guilty_thread(fault)
    assert fault["assertion"]["text"] == 'index_for(wrong) < 256 && "index is in range"'
    assert fault["threads"] == 1


def test_one_assert_in_every_thread_is_one_entry(fault_of):
    fault = fault_of("assert-all")
    assert_place(fault, "assert", "every_assert", "@assert-all")
    assert fault["assertion"]["text"] == "wrong < 0"
    # The GPU stops at the first, and some warps have not got there yet.
    assert 32 <= fault["threads"] == 32 * fault["warps"] <= 256


@pytest.mark.parametrize(("name", "kind"), [("trap", "trap"), ("brkpt", "breakpoint")])
def test_trap_and_brkpt_are_told_apart(fault_of, name, kind):
    fault = fault_of(name)
    assert_place(fault, kind, f"one_{name}", f"@{name}")
    assert_guilty_thread(fault)


def test_illegal_instruction(fault_of):
    fault = fault_of("illegal-instruction")
    assert_place(fault, "illegal-instruction", "bad_barrier", "@illegal-instruction")
    assert fault["instruction"].split()[-3].startswith("BAR")


def test_stack_overflow(fault_of):
    fault = fault_of("stack-overflow")
    assert_place(fault, "stack-overflow", "deep_recursion", "@stack-overflow")
    assert_guilty_thread(fault)
    assert stack_of(fault).count(("recurse", line_of(FAULTS, "@recurse"))) >= 5


def test_twelve_inlined_templates(fault_of):
    fault = fault_of("twelve-deep")
    innermost = line_of(FAULTS, "@innermost-layer")
    chain = [("fetch", innermost + depth) for depth in range(12)]
    assert stack_of(fault) == [*chain, ("twelve_deep", line_of(FAULTS, "@twelve-deep"))]
    assert [frame["inlined"] for frame in fault["frames"]] == [True] * 12 + [False]
    assert fault["frames"][11]["full_name"] == "fetch<int, 12>"


def test_the_users_frame_among_thrusts(fault_of):
    fault = fault_of("thrust")
    assert fault["kind"] == "illegal-address"
    assert stack_of(fault)[0] == ("LookUp::operator()", line_of("tests/programs/thrust_fault.cu", "@look-up"))
    assert [frame["library"] for frame in fault["frames"]] == [False] + [True] * (len(fault["frames"]) - 1)


def test_the_example(fault_of):
    fault = fault_of("bad_index")
    source = "examples/bad_index.cu"
    assert stack_of(fault) == [("load_row", line_of(source, "*entry;")), ("scale_rows", line_of(source, "out[i] ="))]
    assert fault["block_idx"] == [5, 0, 0]
    assert fault["thread_idx"] == ([7, 0, 0] if fault["has_pages"] else [0, 0, 0])
    assert fault["arguments"][3] == {"type": "float", "value": "0.5", "memory": []}
