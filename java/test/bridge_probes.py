"""Python functions that the JUnit tests call."""

import ctypes
import gc
import logging
import sys
import threading
import warnings
from collections.abc import Callable

import mstensor as mst
from mstensor._base import cancellation, errors
from mstensor.java import _holds
from mstensor.java._mailbox import Mailbox


def echo(value: object) -> object:
    return value


def type_name(value: object) -> str:
    return type(value).__name__


def stat(name: str) -> int:
    return mst.stats()[name]


def hold(value: object) -> _holds.Opaque:
    return _holds.Opaque(value)


def holds() -> int:
    return len(_holds.objects)


def unsendable_after(tensor: mst.Tensor) -> list[object]:
    return [tensor.reshape(-1), object()]


def arguments(*values: object) -> object:
    return values


def calls_so_far() -> int:
    return sum(each._calls_ended for each in gc.get_objects() if isinstance(each, Mailbox))


def thread_states() -> int:
    api = ctypes.PyDLL(None)
    for function in api.PyInterpreterState_Main, api.PyInterpreterState_ThreadHead, api.PyThreadState_Next:
        function.restype = ctypes.c_void_p
    count, state = 0, api.PyInterpreterState_ThreadHead(ctypes.c_void_p(api.PyInterpreterState_Main()))
    while state:
        count, state = count + 1, api.PyThreadState_Next(ctypes.c_void_p(state))
    return count


def untouched_bytes(shape: tuple[int, ...]) -> mst.Tensor:
    return mst.empty(shape, dtype=mst.uint8, device="cpu")


def new_context() -> _holds.Opaque:
    return _holds.Opaque(mst.GPUContext())


def ones_on(context: mst.GPUContext) -> mst.Tensor:
    return mst.tensor([1.0, 1.0], device=context)


def destroy_device(context: mst.GPUContext) -> None:
    context.device.destroy()


def address(tensor: mst.Tensor) -> int:
    return tensor._host().ctypes.data


def work_until_cancelled(started: Callable[[], object]) -> None:
    """Stands for a library that computes until it is told to stop."""
    stop = threading.Event()

    def work() -> None:
        started()
        if stop.wait(30):
            raise RuntimeError("terminated")

    cancellation.run_stoppably(stop.set, work)


def fail_with(name: str) -> None:
    raise getattr(errors, name)("as asked")


def make_noise() -> None:
    warnings.warn("a warning", stacklevel=1)
    logging.getLogger("acme").error("%d {0} errors", 2)
    print("a line", file=sys.stderr)
    thread = threading.Thread(target=divmod, args=(1, 0), name="worker")
    thread.start()
    thread.join()
