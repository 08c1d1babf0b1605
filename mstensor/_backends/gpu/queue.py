"""The one way to a wgpu device: guards every use of it, and gathers dispatches into batches."""

import atexit
import ctypes
import os
import threading
import time
import weakref
from collections.abc import Callable, Sequence, Sized
from contextlib import suppress
from typing import Any

import wgpu

from mstensor._backends.gpu import adapters, loss, native
from mstensor._backends.gpu.native import Command, Copy
from mstensor._backends.gpu.parameters import Parameters
from mstensor._base import cancellation
from mstensor._base.errors import DeviceError, FreedError, MSTensorError, OutOfMemoryError
from mstensor._base.interrupts import uninterrupted

LONGEST_WAIT = 600
BATCH = 256  # Dispatches for each submit, which costs as much as dozens of them.
_SOFTWARE_BATCH = 64  # A software adapter's dispatches are slow, so it should start on them while more are gathered.
_MOST_WRITES = 64
# A program that never reads would otherwise queue work without bound.
_SUBMITS_BETWEEN_WAITS = 32
# A card's work is often done sooner than two threads can wake each other, so a wait first asks for this many seconds.
_POLLING = 0.01


class Queue:
    """Use it as a context manager around any work on `device`: that takes the lock and translates wgpu's errors."""

    def __init__(self, device: wgpu.GPUDevice, traits: adapters.Traits) -> None:
        self.device = device
        self.polls = traits.polls
        self._submit_at = BATCH if traits.cooperative else _SOFTWARE_BATCH
        # Counts submits, so that a buffer can tell whether the batch being gathered uses it.
        self.batch = 0
        self._done = 0  # The submits that are known to be done.
        # With these two, a recording sees each plain launch, and whether the device was used for anything else.
        self.on_launch: Callable[..., None] | None = None
        self.entries = 0
        self._lock = threading.RLock()
        self._failure: tuple[type[MSTensorError], str] | None = None
        self._forked = False
        self._losses_heard = loss.reports
        self._commands: list[Command] = []
        self._writes = 0
        self._heavy: Any = None
        # A promise owns the callback that wgpu will call, so it must outlive a wait that gave up.
        self._promises: list[Any] = []
        self._submits_between_waits = _SUBMITS_BETWEEN_WAITS
        # A software driver compiles a shader at its first use, on its own thread, and crashes if the process exits
        # meanwhile. A JVM exits without telling Python, so such a batch is waited for.
        self.has_new_pipeline = False
        self._params: list[bytes] = []
        self.parameters = Parameters(device, BATCH, traits.dynamic_offsets)
        _queues.add(self)

    def check(self) -> None:
        """Raise if the device cannot be used. wgpu would end the process or hang."""
        if self._forked:
            adapters.refuse_if_forked()
        # Destroying a device is all that stops its poller.
        if self._failure is None and self.device._poller is None:
            self._lose("it was destroyed")
        if self._failure is None and self._losses_heard != loss.reports:
            self._losses_heard = loss.reports
            if loss.is_lost(self.device):
                self._lose("its driver reset or removed it")
        if self._failure is not None:
            error, message = self._failure
            raise error(message)

    def _lose(self, cause: str) -> None:
        if self._failure is None:
            self._failure = DeviceError, f"the gpu device was lost: {cause}"
            # Releasing it would wait for it once more, and a failed wait ends the process.
            _keep_for_good((self.device, self._promises))

    def __enter__(self) -> None:
        if not self._lock.acquire(False):
            cancellation.wait(self._lock.acquire)
        self.entries += 1
        try:
            self.check()
        except BaseException:
            self._lock.release()
            raise

    def __exit__(self, _: object, error: BaseException | None, traceback: object) -> None:
        self._lock.release()
        if isinstance(error, wgpu.GPUError):
            if loss.is_loss(error):
                self._lose("its driver reset or removed it")
                self.check()
            if is_out_of_memory(error):
                raise OutOfMemoryError(f"the gpu has no room: {error}") from error
            raise DeviceError(f"the gpu refused the work: {error}") from error

    def dispatch(self, command: Command, params: bytes) -> None:
        """Add a dispatch to the batch."""
        self._commands.append(command)
        self._params.append(self.parameters.padded(params))
        if len(self._commands) >= self._submit_at:
            self.flush()

    def dispatch_all(self, commands: Sequence[Command], params: Sequence[bytes]) -> None:
        """Add at most `BATCH` dispatches, whose parameters are `padded`. They are not submitted yet."""
        if len(self._commands) + len(commands) > BATCH:
            self.flush()
        self._commands += commands
        self._params += params

    @property
    def waiting(self) -> int:
        """The dispatches that are not submitted yet."""
        return len(self._commands)

    def write(self, buffer: wgpu.GPUBuffer, data: Any) -> None:
        """Write a buffer ahead of the batch, which therefore must not use it."""
        native.write(self.device, buffer, data)
        self._writes += 1
        if self._writes >= _MOST_WRITES:  # wgpu holds each write's staging memory until a submit.
            self.flush()

    def flush(self, copy: Copy | None = None, even_if_empty: bool = False) -> None:
        """Submit the batch, followed by a copy from one buffer and offset to another."""
        if not (self._commands or self._writes or copy or even_if_empty):
            return
        try:
            with uninterrupted():
                self._submit(copy)
        except wgpu.GPUError as error:
            # Tensors already stand for this batch's results, so none of them can be trusted.
            self._lose(str(error))
            self.check()
        if self.has_new_pipeline:
            self.has_new_pipeline = False
            with cancellation.shielded():
                self.wait()
        elif self.batch % self._submits_between_waits == 0:
            self.wait()

    def flush_heavy(self) -> None:
        """Submit a long dispatch by itself, and wait for the one before, so that no later wait is long."""
        self.flush()
        with uninterrupted() as interrupts:
            earlier, self._heavy = self._heavy, self._work_done()
            if earlier is not None:
                self.resolve(earlier, interrupts)

    def _submit(self, copy: Copy | None) -> None:
        if self._commands:
            self.parameters.write(b"".join(self._params))
        group_at = self.parameters.group_at if self.parameters.layouts else None
        work = native.encoded(self.device, self._commands, self._params, group_at, copy)
        self._commands, self._params, self._writes = [], [], 0
        self.batch += 1
        self.check()
        native.submit(self.device, work)

    def wait(self) -> None:
        """Block until all the work so far is done."""
        self.flush()
        deadline = time.perf_counter() + _POLLING
        while self.polls and time.perf_counter() < deadline:
            if native.is_idle(self.device):
                self._done = self.batch
                return
        with uninterrupted() as interrupts:
            self.resolve(self._work_done(), interrupts)
        self._done = self.batch

    def has_done(self, batch: int) -> bool:
        """Whether a batch is known to be done, without waiting."""
        if batch >= self._done and native.is_idle(self.device):
            self._done = self.batch
        return batch < self._done

    def resolve(self, promise: Any, interrupts: Sized) -> None:
        """Wait for one of wgpu's promises, for Ctrl-C or cancellation, or until the device must be taken for lost."""
        deadline = time.monotonic() + LONGEST_WAIT
        while not promise._thread_event.wait(cancellation.POLL_SECONDS):
            if interrupts:
                return
            cancellation.check()
            if time.monotonic() > deadline:
                self._promises.append(promise)
                self._lose(f"it gave no answer in {LONGEST_WAIT} seconds")
                self.check()
        promise.sync_wait()

    def _work_done(self) -> Any:
        self.check()
        promise = self.device.queue.on_submitted_work_done_async()
        self._promises = [*(each for each in self._promises if not each._thread_event.is_set()), promise]
        return promise

    def settle(self) -> None:
        """Wait for all the work so far, and from now on for each submit, so that the driver can be left at any time."""
        with suppress(MSTensorError), cancellation.shielded(), self:
            self._submits_between_waits = 1
            self.wait()

    def close(self) -> None:
        """Refuse all further work, and let go of the device."""
        self.settle()
        with self._lock:
            self._failure = FreedError, "expected an open GPUContext, got one that was closed"
            self._commands = []
            # Releasing is safe at any time; destroying would end the process if a user still submitted work.
            self.device = self._heavy = None
            self.parameters.release()

    def _abandon(self) -> None:
        self._forked, self._lock = True, threading.RLock()
        # Releasing the device would wait for driver threads that only the parent has, so it is never released.
        _keep_for_good(self.device)


def _keep_for_good(held: object) -> None:
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(held))


def is_out_of_memory(error: wgpu.GPUError) -> bool:
    return isinstance(error, wgpu.GPUOutOfMemoryError) or "not enough memory" in str(error).lower()


@atexit.register
def settle_all() -> None:
    """Leave no driver at work for a daemon thread while Python takes itself apart."""
    for queue in list(_queues):
        queue.settle()


def _abandon_all() -> None:
    for queue in _queues:
        queue._abandon()


_queues: weakref.WeakSet[Queue] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_abandon_all)
