"""Print the path of the jar."""

import argparse

from mstensor.java._interop import jar


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none."""


def run(args: argparse.Namespace) -> int:
    """Print the path."""
    print(jar())
    return 0
