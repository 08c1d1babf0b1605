"""Java's packages do not use each other in a circle, but for the exceptions that all of them throw."""

import re
import subprocess
from collections import defaultdict
from graphlib import TopologicalSorter

from mstensor.java._interop import jar

# The exceptions are in the top package. They count as a package of their own, which must then use no other.
EXCEPTION = "exceptions"


def package_of(name):
    return EXCEPTION if name.endswith("Exception") else name.rpartition(".")[0]


def test_java_has_no_other_circle_of_packages():
    command = ["jdeps", "-verbose:class", "-filter:none", jar()]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    uses = defaultdict(set)
    for user, used in re.findall(r"(com\.mindspore\.\S+) +-> +(com\.mindspore\.\S+)", listing):
        uses[package_of(user)] |= {package_of(used)} - {package_of(user)}
    order = list(TopologicalSorter(uses).static_order())
    assert not uses[EXCEPTION]
    assert order.index("com.mindspore.internal") < order.index("com.mindspore")
