"""Seeded choices for the cases."""

import numpy as np


class Draw:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def flag(self):
        return self.pick(False, True)

    def whole(self, low, high, count=None):
        """From `low` to `high`, both included."""
        return self.rng.integers(low, high + 1, count).tolist()

    def shape(self, low=1, high=4):
        """Of a rank from `low` to `high`."""
        return self.whole(1, 6, self.whole(low, high))

    def axis(self, rank):
        return self.whole(-rank, rank - 1)

    def axes(self, rank):
        chosen = sorted(self.rng.permutation(rank)[: self.whole(1, rank)].tolist())
        return [axis - rank * self.pick(0, 0, 1) for axis in chosen]

    def real(self, *shape):
        return np.asarray(self.rng.normal(size=shape), np.float32)

    def positive(self, *shape):
        return np.asarray(np.abs(self.real(*shape)) + 0.5, np.float32)

    def indices(self, length, *shape, negative=False):
        return np.asarray(self.rng.integers(-length * negative, length, shape), np.int32)

    def broadcast(self, shape):
        """A shape that broadcasts to this one."""
        return [self.pick(1, length, length) for length in shape[self.whole(0, len(shape)) :]]

    def some(self, **attributes):
        """The attributes, each left out now and then."""
        return {name: value for name, value in attributes.items() if self.whole(0, 3)}
