"""Runs inside a runtime. Trimming one module can break another, as `pydoc`, which SciPy imports, needs `_pyrepl`."""

import importlib
import sys

LEFT_OUT = {"curses", "dbm", "ensurepip", "idlelib", "pydoc_data", "readline", "sqlite3", "ssl", "tkinter", "venv"}
LEFT_OUT |= {"turtle", "turtledemo"}
WINDOWS_ONLY = {"msvcrt", "nt", "winreg", "winsound"}
JOKES = {"antigravity", "this"}  # Importing these opens a browser and prints a poem.


def check():
    """Returns how many modules were imported."""
    names = sys.stdlib_module_names - LEFT_OUT - WINDOWS_ONLY - JOKES
    return len([importlib.import_module(name) for name in sorted(names) if not name.startswith("_")])
