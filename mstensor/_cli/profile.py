"""Run a model on ones, and show which kernels take its time."""

import argparse

from mstensor._backends.devices import resolve_device
from mstensor._base.errors import InvalidValueError
from mstensor._io.profiles import Profile
from mstensor._models.session import Session
from mstensor._models.settings import checked_settings
from mstensor._models.sources import as_source


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The model, how to run it, and what to write."""
    parser.add_argument("model", help="a .ms, .mindir or ONNX file")
    parser.add_argument(
        "--shape",
        action="append",
        default=[],
        metavar="NAME=1,3,224,224",
        help="an input's shape, once for each input (default: as declared, with 1 for a dynamic dimension)",
    )
    parser.add_argument("--device", choices=["cpu", "gpu"], help="(default: MSTENSOR_DEVICE, or the best)")
    parser.add_argument("--provider", help="mstensor, or one of ONNX Runtime's (default: the device's)")
    parser.add_argument("--threads", type=int, default=0, metavar="N", help="(default: all)")
    parser.add_argument("--runs", type=int, default=10, metavar="N", help="timed runs after a first one (default: 10)")
    parser.add_argument("--rows", type=int, default=30, metavar="N", help="how many kernels to list (default: 30)")
    parser.add_argument("--trace", metavar="FILE", help="also write a Chrome trace, for Perfetto or chrome://tracing")


def run(args: argparse.Namespace) -> int:
    """Print the table, whose times are the sums over all the runs."""
    if min(args.runs, args.rows) < 1:
        raise InvalidValueError(f"expected --runs and --rows of 1 or more, got {args.runs} and {args.rows}")
    given = dict(map(_named_shape, args.shape))
    device = args.device and resolve_device(args.device)
    session = Session(as_source(args.model), checked_settings(args.provider, device, args.threads))
    shapes = session.ports.shapes_by_name(given)
    session = session.widened(shapes)
    session.trial(shapes)
    with Profile() as profile:
        for _ in range(args.runs):
            session.trial(shapes)
    print(f"{args.runs} runs on {session.providers[0]}")
    print(profile.table(args.rows))
    if args.trace:
        profile.save(args.trace)
    return 0


def _named_shape(text: str) -> tuple[str, list[int]]:
    name, _, lengths = text.rpartition("=")
    parts = lengths.split(",") if lengths else []
    if not name or not all(part.strip().isdecimal() for part in parts):
        raise InvalidValueError(f"expected --shape as NAME=1,3,224,224, got {text!r}")
    return name, [int(part) for part in parts]
