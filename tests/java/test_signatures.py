"""A class that was compiled against MindSpore Lite links against our jar."""

import re
import subprocess
from pathlib import Path

from mstensor.java._interop import jar

CLASS = re.compile(r"^(public (?:final )?class (\S+))[^\n]*\{\n(.*?)^\}", re.MULTILINE | re.DOTALL)


def declarations(listing):
    """Each class and each member, with its class. Whether a method is native makes no difference to its callers."""
    found = set()
    for heading, name, body in CLASS.findall(listing):
        found |= {(name, heading), *((name, line.strip().replace(" native ", " ")) for line in body.splitlines())}
    return found


def test_every_public_member_is_there():
    wanted = declarations(Path(__file__).with_name("lite_signatures.txt").read_text("utf-8"))
    classes = sorted({name for name, _ in wanted})
    assert len(wanted) - len(classes) == 167
    command = ["javap", "-public", "-constants", "-cp", jar(), *classes]
    ours = declarations(subprocess.run(command, capture_output=True, text=True, check=True).stdout)
    assert sorted(wanted - ours) == []
