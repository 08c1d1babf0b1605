"""Parses the command line and runs a subcommand."""

import argparse
import sys

from mstensor._base.errors import MSTensorError
from mstensor._base.version import __version__
from mstensor._cli import classify, classpath, convert, detect, doctor, info, java, profile

_COMMANDS = {
    "classify": classify,
    "classpath": classpath,
    "convert": convert,
    "detect": detect,
    "doctor": doctor,
    "info": info,
    "java": java,
    "profile": profile,
}


def main(arguments: list[str] | None = None) -> int:
    """Run `mstensor`, and return its exit status."""
    parser = argparse.ArgumentParser(prog="mstensor", description="One tensor for Java and Python, on any GPU.")
    parser.add_argument("--version", action="version", version=f"mstensor {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in _COMMANDS.items():
        summary = (module.__doc__ or "").partition("\n")[0]
        module.add_arguments(commands.add_parser(name, help=summary, description=summary))
    args = parser.parse_args(arguments)
    try:
        status: int = _COMMANDS[args.command].run(args)
    except MSTensorError as error:
        print(f"mstensor {args.command}: {error}", file=sys.stderr)
        return 1
    return status
