"""Reports the code that a trace runs, through Python's profiling hook."""

import datetime
import gc
import os
import sys
import time
from _thread import LockType
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum, auto
from functools import cache, partial
from io import IOBase
from queue import SimpleQueue
from threading import get_ident
from types import CodeType, FrameType
from typing import Any, Protocol

# These keep their state in plain attributes, as users' code does.
_WITH_STATE = "mstensor.optim", "mstensor.random", "mstensor._functions.generator"
# These hold users' values in attributes of their own.
_CONTAINERS = "os", "collections", "_collections_abc", "configparser", "weakref", "threading", "queue"
# Nothing that runs beneath these can change a result.
_ASIDE = "importlib", "_frozen_importlib", "logging", "warnings", "traceback", "mstensor._backends", "mstensor._models"
_LIBRARIES = *sys.stdlib_module_names, "numpy", "jpype", "mstensor"

_CLOCKS = "time", "time_ns", "monotonic", "monotonic_ns", "perf_counter", "perf_counter_ns", "localtime", "gmtime"
_UNSEEN = {
    **{getattr(time, name): "the time" for name in _CLOCKS},
    **dict.fromkeys((datetime.datetime.now, datetime.datetime.today, datetime.date.today), "the time"),
    os.urandom: "random values without a seed",
    **dict.fromkeys((open, os.stat, os.listdir, os.scandir), "a file"),
    input: "the keyboard",
}
_DRAWS = {"rand", "randn", "randint", "randperm", "rand_like", "randn_like", "bernoulli", "multinomial"}  # torch's.
_READS = {"read", "read1", "readline", "readlines", "readinto", "get", "get_nowait"}
_READS |= {"getvalue", "getbuffer", "peek", "tell", "qsize", "empty", "locked"}
_LEVEL_QUERIES = {f"{a}.{b}" for a in ("Logger", "LoggerAdapter") for b in ("isEnabledFor", "getEffectiveLevel")}
_NOTED = {each.__name__ for each in _UNSEEN} | _DRAWS | _READS


class Origin(Enum):
    USER = auto()
    CONTAINER = auto()
    LIBRARY = auto()
    ASIDE = auto()


def origin_of(module: object) -> Origin:
    """Whose code a module of this name holds. Some of Cython's classes have no name there."""
    return _origin_of(module) if isinstance(module, str) else Origin.USER if module is None else Origin.LIBRARY


@cache
def _origin_of(module: str) -> Origin:
    parts = module.split(".")
    packages = {".".join(parts[:count]) for count in range(1, len(parts) + 1)}
    for known, origin in (
        (_WITH_STATE, Origin.USER),
        (_ASIDE, Origin.ASIDE),
        (_CONTAINERS, Origin.CONTAINER),
        (_LIBRARIES, Origin.LIBRARY),
    ):
        if not packages.isdisjoint(known):
            return origin
    return Origin.USER


class Listener(Protocol):
    def code_starts(self, frame: FrameType, is_users: bool) -> None:
        """Called before a piece of code first runs."""

    def called_back(self, frame: FrameType) -> None:
        """Called whenever a library calls users' code."""

    def asks_level(self, logger: object) -> None:
        """Called when users' code asks what a logger lets through."""

    def reads_from(self, stream: object) -> None:
        """Called when any code reads a stream, a queue or the state of a lock."""

    def reads_unseen(self, what: str) -> None:
        """Called when users' code asks for something that no guard can follow."""


@contextmanager
def watching(listener: Listener) -> Iterator[None]:
    """Tell `listener` what this thread runs within the block."""
    origins: dict[CodeType, Origin] = {}
    aside: FrameType | None = None

    def hook(frame: FrameType, event: str, argument: Any) -> None:
        nonlocal aside
        if aside is not None:
            if frame is aside and event == "return":
                aside = None
        elif event == "call":
            origin = origins.get(frame.f_code) or first_call(frame)
            if origin is Origin.ASIDE:
                aside = frame
                if frame.f_code.co_qualname in _LEVEL_QUERIES and _origin(frame.f_back) is Origin.USER:
                    listener.asks_level(frame.f_locals["self"])
            elif origin is Origin.USER and _origin(frame.f_back) is Origin.LIBRARY:
                listener.called_back(frame)
        elif event == "c_call" and argument.__name__ in _NOTED:
            native_call(frame, argument)

    def native_call(frame: FrameType, function: Any) -> None:
        if function.__name__ in _READS:
            if isinstance(function.__self__, IOBase | SimpleQueue | LockType):
                listener.reads_from(function.__self__)
        elif (function in _UNSEEN or function.__name__ in _DRAWS) and _is_for_user(frame):
            listener.reads_unseen(_UNSEEN.get(function, "a random generator that is not mstensor's"))

    def first_call(frame: FrameType) -> Origin:
        if frame.f_code.co_qualname in ("Thread.start", "ThreadPoolExecutor.submit") and _is_for_user(frame):
            listener.reads_unseen("the work of another thread")
        origin = Origin.ASIDE if frame.f_code.co_name == "__del__" else _origin(frame)
        if origin is not Origin.CONTAINER or _is_for_user(frame):
            origins[frame.f_code] = origin
            listener.code_starts(frame, origin in (Origin.USER, Origin.CONTAINER))
        return origin

    before: Any = sys.getprofile()
    try:
        with _without_the_collector(hook):
            sys.setprofile(hook)
            yield
    finally:
        if before is None or callable(before):
            sys.setprofile(before)
        else:
            before.enable()  # cProfile's hook is written in C, and only it can put that back.


@contextmanager
def _without_the_collector(hook: Any) -> Iterator[None]:
    """What the cycle collector runs is no part of the function that it interrupts."""
    thread = get_ident()

    def switch(at: str, to: Any, phase: str, _: object) -> None:
        if phase == at and get_ident() == thread:
            sys.setprofile(to)

    off, on = partial(switch, "start", None), partial(switch, "stop", hook)
    gc.callbacks[:] = off, *gc.callbacks, on
    try:
        yield
    finally:
        gc.callbacks.remove(on)
        gc.callbacks.remove(off)


def _origin(frame: FrameType | None) -> Origin:
    return Origin.LIBRARY if frame is None else origin_of(frame.f_globals.get("__name__"))


def _is_for_user(frame: FrameType | None) -> bool:
    """Whether users' code led here without passing through ours."""
    while frame is not None and _origin(frame) is not Origin.USER:
        if str(frame.f_globals.get("__name__")).startswith("mstensor."):
            return False
        frame = frame.f_back
    return True
