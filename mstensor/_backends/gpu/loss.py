"""Hears that some device is lost. wgpu only logs that, lets the call succeed, and ends the process at a submit."""

import wgpu
from wgpu.backends.wgpu_native._api import error_handler

# It grows at each report. A report does not name its device, so each queue then asks `is_lost` of its own.
reports = 0
_log_error = error_handler.log_error


def is_loss(error: BaseException) -> bool:
    """Whether a call failed because its device is lost."""
    return "device is lost" in str(error).lower()


def is_lost(device: wgpu.GPUDevice) -> bool:
    """Asks with a call that cannot end the process."""
    before = reports
    try:
        device.create_bind_group_layout(entries=[])
    except wgpu.GPUError as error:
        return is_loss(error)
    return reports != before


def _hear(message: str) -> None:
    global reports  # noqa: PLW0603
    reports += message.startswith("The WGPU device was lost")
    _log_error(message)


# A filter on its logger would hear nothing once a program had disabled that logger.
error_handler.log_error = _hear
