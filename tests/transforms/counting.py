"""What the tests of compiled functions share."""

import mstensor as mst


def counted(function):
    runs = []
    return mst.compile(lambda *args, **kwargs: runs.append(1) or function(*args, **kwargs)), runs


def one(device="cpu"):
    return mst.ones((), device=device)


class Plain:
    shared = 2.0

    def __init__(self, value=2.0):
        self.value = value

    @property
    def doubled(self):
        return 2 * self.value

    def __getitem__(self, key):
        return self.value
