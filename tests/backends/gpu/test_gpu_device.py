"""Contexts, buffers, and what keeps wgpu's limits and traps from users."""

import copy
import gc
import os
import pickle
import sys
import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest
import wgpu
from support import assert_matches, assert_same_bits, counting, on_the_adapter, random_bits, run_python, small_numbers

import mstensor as mst
from mstensor._backends.gpu import native, pipelines, queue
from mstensor._backends.gpu.device import Gpu


def test_a_context_owns_its_device_and_its_tensors():
    gc.collect()  # Or earlier tests' garbage could lower the count.
    with counting() as growth, mst.GPUContext() as context:
        tensor = mst.tensor([1.0, 2.0], device=context)
        view, doubled, moved = tensor.reshape(2, 1), tensor * 2, tensor.to("gpu")
        with mst.graph_mode():
            pending = (tensor + 1).to("cpu")
        assert isinstance(context.device, wgpu.GPUDevice)
        assert np.frombuffer(context.device.queue.read_buffer(doubled.buffer), "f", 2).tolist() == [2, 4]
        with pytest.raises(ValueError, match="one device"):
            tensor + moved
    context.close()
    assert (growth.live_tensors, moved.tolist()) == (2, [1, 2])
    for use in (tensor.numpy, view.numpy, doubled.numpy):
        with pytest.raises(mst.MSTensorError, match="freed"):
            use()
    for use in (pending.evaluate, lambda: mst.empty(1, device=context), lambda: context.device):
        with pytest.raises(mst.MSTensorError, match="closed"):
            use()


def test_a_buffer_is_shared_with_views_and_never_with_graphs():
    with mst.GPUContext() as context:
        tensor = mst.tensor([1.0, 2.0, 3.0, 4.0], device=context)
        with mst.graph_mode():
            before = tensor + 0
        buffer = tensor.buffer
        assert buffer is tensor.flatten().buffer
        assert buffer.usage & wgpu.BufferUsage.STORAGE
        eager = tensor + 0
        with mst.graph_mode():
            after = tensor + 0
        context.device.queue.write_buffer(buffer, 0, np.zeros(4, "f"))
        assert tensor.tolist() == [0, 0, 0, 0]
        assert before.evaluate().tolist() == after.evaluate().tolist() == eager.tolist() == [1, 2, 3, 4]
        tensor.free()
        mst.tensor([9.0] * 4, device=context).numpy()
        assert not any(context.device.queue.read_buffer(buffer))


def test_a_cpu_tensor_has_no_buffer():
    with pytest.raises(ValueError, match="expected a gpu tensor"):
        _ = mst.empty(1, device="cpu").buffer


def test_a_buffer_is_not_rewritten_while_batched_work_reads_it():
    results = [mst.tensor([float(each)] * 3, device="gpu") + 1 for each in range(200)]
    assert [each.tolist()[0] for each in results] == list(range(1, 201))


def test_a_tensor_in_a_garbage_cycle_leaves_a_usable_buffer_behind():
    cycle = [mst.empty(12_345, device="gpu")]
    cycle.append(cycle)
    del cycle
    gc.collect()
    assert mst.sum(mst.tensor(np.ones(12_345, "f"), device="gpu")).item() == 12_345


def test_forty_million_elements():
    array = (np.arange(40_000_003, dtype=np.int32) % 3 - 1).astype("f")
    array[-1] = 1000
    tensor = mst.tensor(array, device="gpu")
    with on_the_adapter("gpu"):
        assert np.array_equal((tensor + tensor).numpy(), array + array)
        assert mst.sum(tensor).item() == array.sum(dtype=float)
        assert mst.argmax(tensor).item() == 40_000_002
        assert np.array_equal(tensor[::-1001].numpy(), array[::-1001])


def test_more_workgroups_than_one_axis_takes():
    array = small_numbers((70_000, 256), "int8")
    with on_the_adapter("gpu"):
        assert_matches(mst.max(mst.tensor(array, device=Gpu(cooperative=True)), axis=1), array.max(1))


@pytest.mark.parametrize("cooperative", [False, True])
def test_an_inner_dimension_of_200_000(cooperative):
    device, a, b = Gpu(cooperative=cooperative), small_numbers((64, 200_000)), small_numbers((200_000, 64), seed=1)
    with on_the_adapter(device):
        assert_matches(mst.tensor(a, device=device) @ mst.tensor(b, device=device), a @ b)


def test_an_adapter_without_64_bits_moves_them_itself_and_computes_them_on_the_host():
    device, array = Gpu(int64=False, float64=False), random_bits((1, 3, 4, 5), "int64")
    tensor = mst.tensor(array, device=device)
    with on_the_adapter(device):
        assert_same_bits(tensor.convert_layout("NHWC"), array.transpose(0, 2, 3, 1))
    with on_the_adapter(device, host_fallbacks=2):
        assert_matches(mst.sum(tensor + 1), (array + 1).sum())


def test_an_array_with_more_pages_than_bindings_moves_on_the_host():
    device, array = Gpu(max_binding=1 << 12, max_bindings=4), small_numbers((100, 100))
    with on_the_adapter(device, host_fallbacks=1):
        assert_same_bits(mst.permute_dims(mst.tensor(array, device=device), (1, 0)), array.T)


def test_a_tensor_beyond_the_adapter_is_refused():
    with pytest.raises(MemoryError, match=r"at most \d+ bytes .* got 1099511627776"):
        mst.empty(1 << 38, device="gpu")


@pytest.mark.parametrize(
    ("casualty", "options"), [("context.device", ""), ("tensor.buffer", ""), ("tensor.buffer", "mappable=False")]
)
def test_what_a_user_destroys_gives_errors(casualty, options):
    program = f"""
        import mstensor as mst
        from mstensor._backends.gpu.device import Gpu
        context = Gpu({options}) if "{options}" else mst.GPUContext()
        tensor = mst.tensor([1.0], device=context)
        tensor + 1
        {casualty}.destroy()
        for use in (tensor.numpy, lambda: (tensor + 1).numpy()):
            try:
                use()
            except mst.MSTensorError:
                print("refused")
        context.close()
        print(mst.tensor([2.0], device="gpu").tolist())
    """
    assert run_python(program).split() == ["refused", "refused", "[2.0]"]


def test_a_forked_child_is_told_to_spawn():
    program = """
        import os, sys, mstensor as mst
        tensor = mst.tensor([1.0], device="gpu") + 1
        if os.fork() == 0:
            for use in (tensor.numpy, lambda: tensor + 1, lambda: mst.empty(1, device="gpu"), mst.GPUContext):
                try:
                    use()
                except mst.MSTensorError as error:
                    print("spawn" in str(error))
            tensor.free()
            print(mst.sum(mst.tensor(range(3_000_000), device="cpu") * 0).item())
            sys.exit()
        print(os.wait()[1], tensor.item())
    """
    assert run_python(program).split() == ["True"] * 4 + ["0", "0", "2.0"]


@pytest.mark.skipif(sys.platform != "linux", reason="Mesa's exit handler is a matter of Linux")
def test_a_forked_child_leaves_the_drivers_exit_handlers_to_its_parent_and_loses_no_output(tmp_path):
    program = """
        import atexit, ctypes, os, sys, mstensor as mst
        mst.tensor([1.0], device="gpu")
        libc = ctypes.CDLL(None)
        libc.__cxa_atexit(libc.abort, None, None)  # Mesa's own crashes only if its thread's stack is gone.
        if os.fork() == 0:
            libc.fopen.restype = ctypes.c_void_p
            libc.fputs(b"buffered", ctypes.c_void_p(libc.fopen(b"stream", b"w")))
            atexit.register(print, "atexit")
            sys.exit(7)
        print(os.waitstatus_to_exitcode(os.wait()[1]), open("stream").read(), flush=True)
        os._exit(0)
    """
    assert run_python(program, cwd=tmp_path).split() == ["atexit", "7", "buffered"]


def test_without_a_driver_the_default_is_cpu_and_gpu_names_the_remedy():
    program = """
        import mstensor as mst
        print(mst.empty(1).device)
        try:
            mst.empty(1, device="gpu")
        except mst.MSTensorError as error:
            print(error)
    """
    hidden = {**os.environ, "VK_ICD_FILENAMES": os.devnull, "VK_DRIVER_FILES": os.devnull, "MSTENSOR_DEVICE": ""}
    default, message = run_python(program, env=hidden).splitlines()
    assert default == "cpu"
    assert "mesa-vulkan-drivers" in message


def test_the_environment_chooses_the_default_device():
    program = "import mstensor as mst; print(mst.empty(1).device)"
    assert run_python(program, env={**os.environ, "MSTENSOR_DEVICE": "gpu"}).startswith("gpu")
    with pytest.raises(AssertionError, match="expected MSTENSOR_DEVICE to be 'cpu' or 'gpu', got 'cuda'"):
        run_python(program, env={**os.environ, "MSTENSOR_DEVICE": "cuda"})


def test_exit_with_a_shader_still_compiling():
    program = """
        import mstensor as mst
        x = mst.empty((1, 3, 512, 512), device="gpu")
        mst.sin(x.convert_layout("NHWC")) ** x.reshape(1, 512, 512, 3)
    """
    for _ in range(3):
        assert run_python(program, env={**os.environ, "MESA_SHADER_CACHE_DISABLE": "true"}) == ""


def test_ctrl_c_during_a_read_loses_nothing():
    program = """
        import os, random, signal, threading, mstensor as mst
        x, interrupts = mst.zeros(4, device="gpu"), 0
        (x + 1).numpy()
        for count in range(1, 400):
            x = x + 1
            sender = threading.Timer(random.Random(count).uniform(0, 8e-4), os.kill, (os.getpid(), signal.SIGINT))
            try:
                sender.start()
                x.numpy()
                threading.Event().wait(5)
            except KeyboardInterrupt:
                interrupts += 1
            assert x.tolist() == [count] * 4
        print(interrupts)
    """
    assert run_python(program).strip() == "399"


def test_devices_equal_their_names_and_survive_copying(device):
    own = mst.empty(1, device=device).device
    assert own == device
    assert copy.deepcopy(own) is pickle.loads(pickle.dumps(own)) is own
    with mst.GPUContext() as context:
        assert mst.empty(1, device=context).device == context != own


@pytest.mark.parametrize("dtype", ["int8", "uint32", "int64", "uint64"])
def test_a_bad_index_raises_at_the_call_or_under_compile_at_each_read_that_depends_on_it(dtype, monkeypatch):
    def pick(x, at):
        return mst.take(x, at) * 2, x + 1

    bad = int(np.iinfo(dtype).min or np.iinfo(dtype).max)
    x, wrong, right = (mst.tensor(each, dtype, device="gpu") for each in ([5, 6, 7], [0, bad], [2, 0]))
    message, compiled = f"expected indices from -3 to 2, got {bad}$", mst.compile(pick)
    with pytest.raises(IndexError, match=message):
        pick(x, wrong)
    with monkeypatch.context() as patch:
        patch.setattr(x.device.transfers, "download", lambda *_: pytest.fail("the call waited for the adapter"))
        (spoilt, sound), (good, _) = compiled(x, wrong), compiled(x, right)
    for _ in range(100):  # More calls than there are records.
        later, _ = compiled(x, right)
    assert (sound.tolist(), good.tolist(), later.tolist()) == ([6, 7, 8], [14, 10], [14, 10])
    for read in (spoilt.numpy, spoilt.numpy, mst.sum(spoilt + 1).item, lambda: spoilt.to("cpu"), lambda: spoilt.buffer):
        with pytest.raises(IndexError, match=message):
            read()


def test_a_kernel_that_does_not_compile_runs_on_the_host(monkeypatch):
    x, own = mst.tensor([0.0, 1.0], device=Gpu()), pipelines.assemble
    monkeypatch.setattr(pipelines, "assemble", lambda *args: own(*args).replace("fn tanh_f32", "fun tanh_f32"))
    with pytest.warns(UserWarning, match="could not compile") as warned, on_the_adapter(x.device, host_fallbacks=2):
        results = [mst.tanh(x) + 1, mst.tanh(x) + 1]
    assert len(warned) == 1
    assert_matches(results[1], np.tanh(np.float32([0, 1])) + 1)


@pytest.mark.parametrize("cooperative", [False, True])
def test_long_work_is_cut_into_bounded_dispatches(cooperative):
    device, a = Gpu(cooperative=cooperative, max_work=1 << 20), small_numbers((256, 256))
    x = mst.tensor(a, device=device)
    with counting() as growth:
        assert_matches(x @ x, a @ a)
    assert growth.gpu_dispatches >= 256**3 >> 20


def test_ctrl_c_ends_a_long_product_and_loses_nothing():
    program = """
        import os, signal, mstensor as mst
        from mstensor._backends.gpu.device import Gpu
        x = mst.ones((512, 512), device=Gpu(max_work=1 << 20))
        waits, resolve = [], x.device.queue.resolve
        def interrupted(*args):
            waits.append(None)
            if len(waits) == 5:
                os.kill(os.getpid(), signal.SIGINT)
            resolve(*args)
        x.device.queue.resolve = interrupted
        try:
            x @ x
        except KeyboardInterrupt:
            print(mst.stats().gpu_dispatches < 10, mst.sum(x).item())
    """
    said = run_python(program)
    assert said.split() == ["True", "262144.0"]


def test_a_wait_for_a_device_that_never_answers_ends(monkeypatch):
    x = mst.ones(3, device=Gpu())
    monkeypatch.setattr(queue, "LONGEST_WAIT", 0)
    x.device.queue.polls = False
    monkeypatch.setattr(x.device.queue, "_work_done", lambda: SimpleNamespace(_thread_event=threading.Event()))
    for use in x.device.synchronize, x.numpy:
        with pytest.raises(mst.MSTensorError, match="lost: it gave no answer"):
            use()


def test_a_wait_that_polls_goes_on_until_the_byte_that_wgpu_sets_says_so(monkeypatch):
    x = mst.ones(3, device=Gpu(polls=True))
    assert (x + x).tolist() == [2, 2, 2]
    answers = [0x45E02500, 0x45E02500, 0x45E02501]  # As on an H100's host.
    monkeypatch.setattr(queue, "_POLLING", 60)
    monkeypatch.setattr(native, "lib", SimpleNamespace(wgpuDevicePoll=lambda *_: answers.pop(0)))
    x.device.synchronize()
    assert answers == []


def test_pipelines_are_bounded_and_idle_ones_go(monkeypatch):
    monkeypatch.setattr(pipelines, "MOST_PIPELINES", 5)
    monkeypatch.setattr(pipelines, "KEPT_WHEN_IDLE", 2)
    x = mst.tensor([4.0], device=Gpu())
    ops = mst.abs, mst.negative, mst.square, mst.sqrt, mst.sign, mst.floor, mst.isnan
    assert [op(x).item() for op in ops] == [4, -4, 16, 2, 1, 4, False]
    assert len(x.device.pipelines) == 5
    monkeypatch.setattr(pipelines, "IDLE_SECONDS", 0)
    deadline = time.monotonic() + 60
    while len(x.device.pipelines) > 2 and time.monotonic() < deadline:
        time.sleep(0.1)
    assert len(x.device.pipelines) == 2
    assert [op(x).item() for op in ops] == [4, -4, 16, 2, 1, 4, False]


@pytest.mark.parametrize("mappable", [False, True])
def test_a_large_upload_waits_only_if_its_buffer_may_be_in_use(mappable, monkeypatch):
    device, arrays = Gpu(mappable=mappable), [np.full(3 << 20, each, "f") for each in range(4)]
    first = mst.tensor(arrays[0], device=device)
    (first + 1).numpy()
    waits, is_idle = [], native.is_idle
    # The adapter always seems busy, and waits are left to wgpu's maps, which must keep the data apart by themselves.
    monkeypatch.setattr(native, "is_idle", lambda own: is_idle(own) and False)
    monkeypatch.setattr(device.queue, "wait", lambda: waits.append(None))
    device.memory.pool.clear()
    results, counts = [first + 1], []
    for array in arrays[1:]:
        results.append(mst.tensor(array, device=device) + 1)
        counts.append(len(waits))
    assert counts == ([0, 1, 2] if mappable else [0, 0, 1])  # One slab that keeps coming back, or two for staging.
    assert all(np.array_equal(result.numpy(), array + 1) for result, array in zip(results, arrays, strict=True))


@pytest.mark.skipif(sys.platform == "win32", reason="It has no interval timer")
def test_a_signal_handler_that_raises_during_a_map_neither_hangs_nor_leaves_it_mapped():
    program = """
        import ctypes, faulthandler, signal, sys, mstensor as mst
        from itertools import starmap
        from operator import call
        from mstensor._backends.gpu import native
        x, own = mst.ones(4, device="gpu") + 1, native.is_idle
        x.numpy()
        signal.signal(signal.SIGALRM, lambda *_: sys.exit())
        def signalled(device):  # No Python runs between the signal and wgpu's callback.
            native.is_idle, poll = own, (native.lib.wgpuDevicePoll, device._internal, False, native.ffi.NULL)
            list(starmap(call, [(getattr(ctypes.CDLL(None), "raise"), signal.SIGALRM), poll]))
        x.device.queue.polls, native.is_idle = False, signalled
        faulthandler.dump_traceback_later(30, exit=True)
        try:
            x.numpy()
        except SystemExit:
            print((x + 1).tolist())
    """
    assert run_python(program).strip() == "[3.0, 3.0, 3.0, 3.0]"


def test_a_recorded_batch_spoils_only_the_results_that_depend_on_a_bad_index():
    def both(x, at):
        return mst.concat([mst.cumulative_sum(mst.take(x, at)), *[x] * 4]), mst.cumulative_sum(x)

    x, wrong, right = (mst.tensor(each, "int32", device="gpu") for each in ([5, 6, 7], [0, 9], [2, 0]))
    compiled = mst.compile(both)
    for _ in range(5):
        assert [each.tolist() for each in compiled(x, right)] == [[7, 12, *[5, 6, 7] * 4], [5, 11, 18]]
    spoilt, sound = compiled(x, wrong)
    assert sound.tolist() == [5, 11, 18]
    with pytest.raises(IndexError, match="got 9"):
        spoilt.numpy()
