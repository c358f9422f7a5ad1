"""checked.py MODE [ARGUMENT...]: programs with bugs that raise no fault, and correct ones, on the stand-in."""

import ctypes
import json
import math
import os
import random
import struct
import subprocess
import sys
import time
from ctypes import byref, c_int64, c_size_t, c_uint64, c_void_p

cuda = ctypes.CDLL("libcuda.so.1")
cuda.standin_kernel.restype = c_void_p
STREAM, SIDE = c_void_p(0x5000), c_void_p(0x6000)
HANGS, MIB = 1, 1 << 20
# Each one's c10::ScalarType, and its code for `struct`. A bfloat16 is the upper half of a float32.
TYPES = {"float16": (5, "e"), "float32": (6, "f"), "float64": (7, "d"), "bfloat16": (15, "f"), "int32": (3, "i")}
BODY = ctypes.CFUNCTYPE(None, c_void_p, ctypes.c_uint, ctypes.c_uint)


class Handle(ctypes.Structure):
    _fields_ = (("bytes", ctypes.c_ubyte * 64),)


def show(**facts):
    print(json.dumps(facts), flush=True)


def allocate(size, stream=None):
    address = c_uint64()
    size = c_size_t(size)
    result = cuda.cuMemAllocAsync(byref(address), size, stream) if stream else cuda.cuMemAlloc_v2(byref(address), size)
    assert result == 0, result
    return address.value


def free(address, stream=None):
    return cuda.cuMemFreeAsync(c_uint64(address), stream) if stream else cuda.cuMemFree_v2(c_uint64(address))


def is_mapped(address):
    reader, writer = os.pipe()
    written = ctypes.CDLL(None).write(writer, c_void_p(address), 1)
    os.close(reader), os.close(writer)
    return written == 1


def is_writable(address):
    with open("/dev/zero", "rb") as zeros:
        return ctypes.CDLL(None).read(zeros.fileno(), c_void_p(address), 1) == 1


def word_at(address):
    return ctypes.c_uint32.from_address(address).value


def poke(address, data):
    ctypes.memmove(address, data, len(data))


def launch(name, *arguments, does=lambda: None, stream=STREAM, shared_bytes=0, packed=False):
    """Each argument is a word, or a list of them for a struct."""
    values = [(c_uint64 * len(one))(*one) if isinstance(one, list) else c_uint64(one) for one in arguments]
    sizes = (c_size_t * len(values))(*map(ctypes.sizeof, values))
    kernel, body = c_void_p(cuda.standin_kernel(name.encode(), len(values), sizes)), BODY(lambda *_: does())
    cuda.standin_give_body(kernel, body)
    pointers, together = (c_void_p * len(values))(*map(ctypes.addressof, values)), b"".join(map(bytes, values))
    extra = (c_void_p * 5)(2, 1, 1, ctypes.cast(together, c_void_p), 0)
    given = (None, extra) if packed else (pointers, None)
    assert cuda.cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, shared_bytes, stream, *given) == 0


def load_torch():
    global torch
    torch = ctypes.CDLL("libtorch_python.so")
    torch.standin_tensor.restype = c_void_p
    torch.standin_use_stream(STREAM)
    free(allocate(1))


def packed(element, *values):
    data = [struct.pack(TYPES[element][1], value) for value in values]
    return b"".join(one[2:] if element == "bfloat16" else one for one in data)


class Tensor:
    def __init__(self, *shape, element="float32"):
        self.element, self.count = element, math.prod(shape)
        self.size = self.count * len(packed(element, 0))
        sizes = (c_int64 * len(shape))(*shape)
        self.own = c_void_p(torch.standin_tensor(TYPES[element][0], sizes, c_size_t(len(shape)), c_size_t(self.size)))
        self.address = c_uint64.from_address(self.own.value).value

    def put(self, *values, at=0):
        poke(self.address + at * self.size // self.count, packed(self.element, *values))

    def data_ptr(self):
        return self.address

    @property
    def nbytes(self):
        return self.size

    def delete(self):
        torch.standin_delete(self.own)


def filled(*values, element="float32", name="fill"):
    tensor = Tensor(len(values), element=element)
    launch(name, tensor.address, does=lambda: tensor.put(*values))
    return tensor


def layout():
    block, ordered, pitched, pitch = allocate(4000), allocate(4096, STREAM), c_uint64(), c_size_t()
    cuda.cuMemAllocPitch_v2(byref(pitched), byref(pitch), c_size_t(700), c_size_t(3), 4)
    base, size, start = c_uint64(), c_size_t(), c_uint64()
    cuda.cuMemGetAddressRange_v2(byref(base), byref(size), c_uint64(block + 8))
    cuda.cuPointerGetAttribute(byref(start), 11, c_uint64(block + 8))
    show(
        edges=[is_mapped(at) for at in (block - 1, block + 4095, block + 4096, ordered + 4096, pitched.value + 3072)],
        alignment=block % 512,
        pitch=pitch.value,
        fresh=[word_at(block), word_at(ordered + 4092)],
        range=[base.value - block, size.value, start.value - block],
        frees=[free(block), free(ordered, STREAM), free(pitched.value)],
        freed=[is_mapped(block), word_at(ordered)],
    )


def overrun(offset, ending):
    block, other = allocate(4000), allocate(64)  # @overrun-block
    launch("_Z5scalePf", block, does=lambda: poke(block + int(offset), b"abcd"))  # @overrun-launch
    launch("_Z9bystanderPf", other)
    if ending == "free":
        free(block)  # @overrun-free
    if ending == "destroy":
        cuda.cuCtxDestroy_v2(c_void_p(1))
        assert not is_mapped(other)
        free(allocate(8))
    print("went on", flush=True)


def bad_frees():
    block, managed = allocate(4000), c_uint64()
    cuda.cuMemAllocManaged(byref(managed), c_size_t(64), 1)
    results = [free(block + 16)]  # @inside
    results += [free(block), free(managed.value)]  # @first-free
    results += [free(block)]  # @second-free
    results += [free(managed.value)]
    show(results=[*results, free(0)])


def bad_copies():
    block, gone, data = allocate(4000), allocate(64), bytes(8192)
    free(gone)
    results = [cuda.cuMemcpyHtoD_v2(c_uint64(block), data, c_size_t(size)) for size in (4000, 0, 4004)]  # @copy
    results += [cuda.cuMemsetD32_v2(c_uint64(block + 4), 0, c_size_t(count)) for count in (999, 1000)]
    for rows in (4, 5):
        results += [cuda.cuMemsetD2D16Async(c_uint64(block), c_size_t(1000), 0, c_size_t(500), c_size_t(rows), STREAM)]
    for row in (2, 3):
        rectangle = struct.pack("16Q", 0, 0, 1, 0, 0, 0, 0, 0, row, 2, 0, block, 0, 1000, 1000, 2)
        results += [cuda.cuMemcpy2D_v2(rectangle)]
    show(results=[*results, cuda.cuMemcpyDtoDAsync_v2(c_uint64(block), c_uint64(gone), c_size_t(8), STREAM)])


def write_after_free(later):
    block = allocate(1024, STREAM)  # @early-block
    free(block, STREAM)  # @early-free
    launch("_Z4latePf", block, does=lambda: poke(block + 40, b"ab"))  # @late
    addresses = [allocate(1024, STREAM) for _ in range(int(later)) if free(allocate(1024, STREAM), STREAM) == 0]
    show(reused=block in addresses)


def leaks(ending="exit"):
    kept = [allocate(1024) for _ in range(3)]  # @leak
    free(allocate(64))
    if ending == "release":
        free(kept[0])
        return cuda.cuDevicePrimaryCtxRelease_v2(0)
    ctypes.CDLL(None)["__cxa_atexit"](cuda.cuMemFree_v2, c_void_p(kept[0]), None)


def tensors():
    load_torch()
    tensor = Tensor(3, 33)  # @tensor
    edges = [tensor.address % 16, is_mapped(tensor.address + 399), is_mapped(tensor.address + 400)]
    twins = [torch.standin_native_blocks()]
    launch("triton_add", tensor.address, does=lambda: tensor.put(1, at=99))
    tensor.delete()  # @delete
    cuda.cuCtxSynchronize()
    twins += [torch.standin_native_blocks()]
    torch.standin_use_pool(True)
    pooled = Tensor(3, 33)
    torch.standin_use_pool(False)
    show(edges=edges, twins=twins, pooled=word_at(pooled.address), freed=word_at(tensor.address))


def steps(bug):
    """Enough rounds of the same sizes for freed tensors to be painted in batches, and renewed."""
    load_torch()
    fresh = set()
    for step in range(60):
        made = [Tensor(count) for count in (3, 100, 100, 1001)]
        fresh |= {word_at(one.address + at) for one in made for at in (0, one.size - 4)}
        if (bug, step) == ("overrun", 55):
            launch("spill", made[0].address, does=lambda made=made: made[0].put(1, at=3))
        for one in made:
            launch("fill", one.address, does=lambda one=one: one.put(*[1] * one.count))
            one.delete()
        if (bug, step) == ("stale", 30):
            launch("stale", made[1].address, does=lambda made=made: made[1].put(1, at=5))
    show(fresh=list(fresh))


def phases():
    """As a model's layers and then its optimizer do, each phase holds many tensors at once."""
    load_torch()
    for _ in range(6):
        before = cuda.standin_check_launches()
        for first in (1, 11, 21):
            for one in [Tensor(first + index % 10) for index in range(160)]:
                one.delete()
    show(launches=cuda.standin_check_launches() - before)


def new_sizes():
    load_torch()
    for count in range(1, 401):
        Tensor(count).delete()


def show_while_read_and_after(tensor):
    kept = word_at(tensor.address)
    cuda.standin_signal()
    cuda.cuCtxSynchronize()
    Tensor(2)
    show(kept=kept, later=word_at(tensor.address))


def other_stream():
    load_torch()
    tensor = filled(1, 2)
    launch("reader", tensor.address, stream=SIDE, shared_bytes=HANGS)
    torch.standin_record_stream(tensor.own, SIDE)
    tensor.delete()
    for _ in range(200):
        Tensor(2).delete()
    show_while_read_and_after(tensor)


def joined_later(makes_another):
    """Without record_stream, that is correct for as long as the tensor's own stream makes no other."""
    load_torch()
    tensor = filled(1, 2)
    launch("reader", tensor.address, stream=SIDE, shared_bytes=HANGS)
    tensor.delete()
    if makes_another == "yes":
        Tensor(2)
    torch.standin_use_stream(SIDE)
    Tensor(2).delete()
    show_while_read_and_after(tensor)


def during_capture():
    before, graph = allocate(512, STREAM), c_void_p()
    cuda.cuStreamBeginCapture_v2(STREAM, 0)
    inside = allocate(512, STREAM)
    launch("_Z5scalePf", before)
    free(before, SIDE)
    cuda.cuStreamEndCapture(STREAM, byref(graph))
    show(inside=word_at(inside), before=word_at(before))


def sample():
    load_torch()
    rounds = []
    for _ in range(6):
        made = [Tensor(4) for _ in range(40)]
        rounds.append([index for index, one in enumerate(made) if word_at(one.address) != 0xFFFFFFFF])
        for one in made:
            one.delete()
    show(rounds=rounds)


def nearly_full():
    load_torch()
    small = [filled(float(index)) for index in range(20)]
    for one in small[10:]:
        one.delete()
    allocate(250 * MIB)
    too_much = cuda.cuMemAlloc_v2(byref(c_uint64()), c_size_t(100 * MIB))
    values = [ctypes.c_float.from_address(one.address).value for one in small[:10]]
    show(values=values, too_much=too_much, is_guarded=not is_mapped(small[0].address + 16))


def share(owner):
    handle = Handle()
    if owner == "tensor":
        load_torch()
        tensor = Tensor(25)
        block = tensor.address
        assert torch.standin_share(tensor.own, byref(handle)) == 0
    else:
        block = allocate(100)
        assert cuda.cuIpcGetMemHandle(byref(handle), c_uint64(block)) == 0
    poke(block, b"ping")
    subprocess.run([sys.executable, __file__, "open_shared", bytes(handle).hex()], check=True)
    show(answer=ctypes.string_at(block, 8).decode())


def open_shared(text):
    first, second, handle = c_uint64(), c_uint64(), Handle.from_buffer_copy(bytes.fromhex(text))
    assert [cuda.cuIpcOpenMemHandle_v2(byref(address), handle, 1) for address in (first, second)] == [0, 0]
    assert (first.value, cuda.cuIpcCloseMemHandle(second)) == (second.value, 0)
    poke(first.value + 4, ctypes.string_at(first.value, 4).replace(b"i", b"o"))
    assert (cuda.cuIpcCloseMemHandle(first), is_mapped(first.value)) == (0, False)
    cuda.cuIpcOpenMemHandle_v2(byref(first), Handle((ctypes.c_ubyte * 64)(*range(64))), 1)
    assert first.value == 64, "a handle of the driver's must reach it whole"


def peer():
    allocate(8)
    ctypes.c_int.in_dll(cuda, "standin_next_device").value = 3
    assert cuda.cuCtxEnablePeerAccess(c_void_p(1), 0) == 0
    allocate(8)


def protection():
    import warpsight

    def refusal(tensor):
        try:
            warpsight.protect(tensor)
        except warpsight.Error as error:
            return str(error)

    def upload():
        return cuda.cuMemcpyHtoD_v2(c_uint64(tensor.address), bytes(4), c_size_t(4))  # @upload

    load_torch()
    tensor, part = filled(1, 2), filled(1, 2)
    part.size = 4
    torch.standin_use_pool(True)
    refusals = [refusal(part), refusal(Tensor(2))]
    torch.standin_use_pool(False)
    if "not checked" in refusals[0]:
        return show(refusals=refusals)
    with warpsight.protect(tensor):
        inside = [is_mapped(tensor.address), is_writable(tensor.address), upload()]
        launch("reader", tensor.address)
    after = [is_writable(tensor.address), upload()]
    warpsight.protect(tensor)
    tensor.delete()
    for _ in range(100):
        filled(1, 2).delete()
    show(refusals=refusals, inside=inside, after=after, findings=warpsight.check_now())


def correct(seed):
    """Random work with no bug. Nothing that it has written may change."""
    load_torch()
    chance, live = random.Random(int(seed)), []
    for _ in range(600):
        if len(live) > 12 or (live and chance.random() < 0.4):
            address, data, end = live.pop(chance.randrange(len(live)))
            assert ctypes.string_at(address, len(data)) == data
            end()
            continue
        count = chance.choice([1, 7, 128, 1000, 70_001] * 8 + [MIB // 2, MIB + 3])
        data, stream = packed("float32", chance.uniform(-9, 9)) * count, chance.choice([None, STREAM, SIDE, "tensor"])
        if stream == "tensor":
            tensor = Tensor(count)
            address, end = tensor.address, tensor.delete
        else:
            address = allocate(len(data), stream)
            end = lambda address=address, stream=stream: free(address, stream)  # noqa: E731
        launch("_Z4fillPf", address, does=lambda address=address, data=data: poke(address, data))
        live.append((address, data, end))


def first_nan(element):
    load_torch()
    weights = filled(-2, 0.5, 3, element=element)
    output = Tensor(7, 1001, element=element)  # @output
    values = [0.25] * 7006 + [math.nan]
    values[3008] = math.nan
    launch("divide", 5, [0, weights.address + 2], output.address, does=lambda: output.put(*values))  # @divide
    loss = Tensor(1, element=element)
    launch("total", output.address, loss.address, does=lambda: loss.put(math.nan))


def elementwise(mode):
    """The first pointer of these kernels is their output."""
    load_torch()
    name, weights, output = "_ZN2at6native29vectorized_elementwise_kernelE", filled(-2, 3), Tensor(2)
    launch(name, output.address, weights.address, does=lambda: output.put(1, 2))
    written, read = (Tensor(2), weights) if mode == "new" else (weights, Tensor(2))
    launch(name, written.address, read.address, does=lambda: written.put(0, math.nan))  # @elementwise


def through_a_workspace():
    load_torch()
    first, workspace, output = filled(math.nan, name="first"), Tensor(4, element="int32"), Tensor(1)
    launch("split", first.address, workspace.address)
    launch("join", workspace.address, output.address, does=lambda: output.put(math.nan))
    filled(math.nan, name="second")


def typed_pointers(packs):
    weights, results, counts = allocate(16), allocate(64), allocate(16)  # @arrays
    cuda.cuMemcpyHtoD_v2(c_uint64(weights), packed("float32", 1, 2, 3, 4), c_size_t(16))
    name = "_Z5solveIdEvPKfPT_PiSt4pairIiiES4_"

    def solve(*values):
        def does():
            poke(results, packed("float64", *values))
            poke(results + 32, packed("int32", *[-1] * 8))
            poke(counts, packed("int32", *[-1] * 4))

        launch(name, weights, results, counts, 0, results + 32, does=does, packed=packs == "packed")

    solve(1, 2)
    solve(1, math.nan)  # @solve


def copied_nan():
    load_torch()
    batch = filled(1, 2)
    cuda.cuMemcpyHtoD_v2(c_uint64(batch.address), packed("float32", 1, math.nan), c_size_t(8))
    output = Tensor(2)
    launch("linear", batch.address, output.address, does=lambda: output.put(math.nan, 0))  # @linear


def masks_and_fresh_memory():
    load_torch()
    mask = filled(0, -math.inf, name="masked_fill")
    half_written, indexes = Tensor(8), Tensor(4, element="int32")
    launch("add", mask.address, half_written.address, does=lambda: half_written.put(1, -math.inf))
    launch("sort", indexes.address, does=lambda: indexes.put(-1, -1))
    launch("slice", half_written.address)


def infinity():
    masks_and_fresh_memory()
    filled(1, math.inf, element="float16", name="exp")


def overflow(scaler):
    load_torch()
    torch.standin_add_node()
    for _ in range(3):
        made = []

        def backward(made=made):
            made += [filled(math.inf, name="scaled_product"), Tensor(1)]
            launch("difference", made[0].address, made[1].address, does=lambda: made[1].put(math.nan))
            workspace, joined = Tensor(4, element="int32"), Tensor(1)
            launch("join", workspace.address, joined.address, does=lambda: joined.put(math.nan))

        torch.standin_backward(c_size_t(0), ctypes.CFUNCTYPE(None)(backward))
        filled(1, name="next_forward")
        launch("_amp_foreach_non_finite_check_and_unscale_" if scaler == "scaler" else "adam", made[1].address)
        print("stepped", flush=True, file=sys.stderr)


def later_nan():
    load_torch()
    weights = filled(1, 2)
    print("ready", flush=True)
    while not os.path.exists("go"):
        launch("step", weights.address)
        time.sleep(0.01)
    launch("step", weights.address)
    launch("update", weights.address, does=lambda: weights.put(math.nan))


def many_findings():
    for index in range(15):
        exec(compile("free(16)", f"place{index}.py", "exec"))
        free(16)


cuda.cuInit(0)
cuda.cuDevicePrimaryCtxRetain(byref(c_void_p()), 0)
if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
