"""One family of errors, each of which is also the built-in that a caller would expect."""


class MSTensorError(Exception):
    """The base of every error that mstensor raises."""


class InvalidValueError(MSTensorError, ValueError):
    """A shape, size or other value does not fit."""


class InvalidTypeError(MSTensorError, TypeError):
    """A dtype or a Python type does not fit."""


class InvalidIndexError(MSTensorError, IndexError):
    """An index lies outside its axis."""


class InvalidAxisError(InvalidValueError, IndexError):
    """An axis lies outside its tensor. Like NumPy's, it is both a `ValueError` and an `IndexError`."""


class ModelFileError(InvalidValueError):
    """A file is not a model, is damaged, or holds a model that cannot run here."""


class SettingError(InvalidValueError):
    """A setting of the process is wrong. Java knows this class by name, and shows its message without a traceback."""


class FreedError(MSTensorError, ValueError):
    """A tensor was used after it was freed, or a context after it was closed."""


class ExportError(MSTensorError, BufferError):
    """Memory cannot be handed over in the way that was asked for."""


class OutOfMemoryError(MSTensorError, MemoryError):
    """The host or the device has no room."""


class DeviceError(MSTensorError, RuntimeError):
    """A device is missing, lost or out of this process's reach."""


class CancelledError(MSTensorError):
    """Work was stopped before its end, because its Java thread was interrupted or its deadline passed."""


class DeadlineError(CancelledError, TimeoutError):
    """Work was stopped because its deadline passed."""


class FileError(MSTensorError, OSError):
    """The operating system refused a file."""


class MissingFileError(FileError, FileNotFoundError):
    """A file does not exist."""


class ForbiddenFileError(FileError, PermissionError):
    """A file is not ours to read or write."""


class EndOfFileError(InvalidValueError, EOFError):
    """A file holds no further tensor."""


class MissingDependencyError(MSTensorError, ImportError):
    """An optional part is not installed."""
