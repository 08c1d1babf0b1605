"""Deadlines, cancellation from another thread, and Ctrl-C."""

import signal
import socket
import subprocess
import sys
import threading

import numpy as np
import pytest

import mstensor as mst
from mstensor._backends.gpu.queue import Queue
from mstensor._base import cancellation
from mstensor._base.cancellation import Token, check, deadline, run_stoppably, shielded
from mstensor._base.errors import CancelledError


def library_call(started=lambda: None):
    stop = threading.Event()

    def work():
        started()
        if stop.wait(30):
            raise RuntimeError("terminated")

    run_stoppably(stop.set, work)


def test_the_earliest_deadline_stops_a_library_and_leaves_nothing_behind():
    with deadline(1e9), pytest.raises(TimeoutError, match=r"within 0\.02 seconds"), deadline(0.02), deadline(None):
        library_call()
    assert not cancellation.cancelled


def test_a_token_stops_only_its_own_thread_and_only_in_its_block():
    with Token() as token:
        token.cancel(CancelledError("stop"))
        seen = []
        other = threading.Thread(target=lambda: seen.append(run_stoppably(lambda: None, abs, -1)))
        other.start()
        other.join()
        assert seen == [1]
        with shielded():
            check()
        with pytest.raises(CancelledError, match="stop"):
            library_call()
    token.cancel(CancelledError("late"))
    assert not cancellation.cancelled


def test_a_librarys_own_error_passes():
    with deadline(60), pytest.raises(ZeroDivisionError):
        run_stoppably(lambda: None, divmod, 1, 0)


@pytest.mark.parametrize(("seconds", "error"), [("1", TypeError), (True, TypeError), (float("nan"), ValueError)])
def test_a_deadline_is_a_number(seconds, error):
    with pytest.raises(error, match="number of seconds"):
        deadline(seconds)


def test_a_wait_for_the_gpu_ends_and_the_device_goes_on(monkeypatch):
    class Endless:
        _thread_event = threading.Event()

    x = mst.tensor(np.arange(4.0, dtype=np.float32), device="gpu") * 2
    x.device.synchronize()
    with monkeypatch.context() as patch:
        patch.setattr(x.device.queue, "polls", False)
        patch.setattr(Queue, "_work_done", lambda _: Endless)
        with pytest.raises(TimeoutError), deadline(0.02):
            x.device.synchronize()
    assert (x + 1).tolist() == [1, 3, 5, 7]


CTRL_C = """
import ctypes, os, signal, threading
from mstensor._base.cancellation import run_stoppably
libc, mutex = ctypes.CDLL(None), ctypes.create_string_buffer(128)
libc.pthread_mutex_lock(mutex)  # Locking it again blocks in C, whatever signals come.
threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    run_stoppably(lambda: libc.pthread_mutex_unlock(mutex), libc.pthread_mutex_lock, mutex)
except KeyboardInterrupt:
    print(signal.set_wakeup_fd(-1))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it uses glibc's mutexes")
def test_ctrl_c_stops_a_library_that_never_returns_to_python():
    done = subprocess.run(
        [sys.executable, "-c", CTRL_C],
        capture_output=True,
        text=True,
        timeout=60,
        check=False,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert done.stdout == "-1\n", done.stderr


def test_an_event_loop_still_hears_its_signals():
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    reader.settimeout(30)
    handler, before = signal.signal(signal.SIGUSR1, lambda *_: None), signal.set_wakeup_fd(writer.fileno())
    try:
        run_stoppably(lambda: None, signal.raise_signal, signal.SIGUSR1)
        assert reader.recv(1) == bytes([signal.SIGUSR1])
    finally:
        assert signal.set_wakeup_fd(before) == writer.fileno()
        signal.signal(signal.SIGUSR1, handler)
        reader.close()
        writer.close()
