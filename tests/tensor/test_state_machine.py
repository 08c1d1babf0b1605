"""Random programs of create, view, write, export, graph and free, against a model in NumPy."""

import copy
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import Bundle, RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

import mstensor as mst

SHAPES = st.sampled_from([(12,), (3, 4), (2, 2, 3)])
VALUES = st.integers(-9, 9).map(lambda start: np.arange(start, start + 12, dtype=np.int32))


@dataclass
class Cell:
    values: np.ndarray | None
    is_concrete: bool = True


@dataclass
class Twin:
    tensor: mst.Tensor
    cell: Cell | None
    shape: tuple
    is_owner: bool = True

    @property
    def is_live(self):
        return self.cell is not None and self.cell.values is not None


class Program(RuleBasedStateMachine):
    twins = Bundle("twins")

    def __init__(self, device):
        super().__init__()
        self.device, self.made, self.exports = device, [], []

    def track(self, twin):
        self.made.append(twin)
        return twin

    def derive(self, sources, call, model):
        if all(each.is_live for each in sources):
            return self.track(model(call()))
        with pytest.raises(mst.MSTensorError, match="freed"):
            call()
        return sources[0]

    @rule(target=twins, values=VALUES, shape=SHAPES)
    def create(self, values, shape):
        return self.track(Twin(mst.tensor(values, shape=shape, device=self.device), Cell(values), shape))

    @rule(target=twins, twin=twins, shape=SHAPES)
    def view(self, twin, shape):
        return self.derive([twin], lambda: twin.tensor.reshape(shape), lambda view: Twin(view, twin.cell, shape, False))

    @rule(target=twins, a=twins, b=twins, lazy=st.booleans())
    def compute(self, a, b, lazy):
        def call():
            return a.tensor * 2 - b.tensor.reshape(a.shape)

        def model(result):
            return Twin(result, Cell(a.cell.values * 2 - b.cell.values, not lazy), a.shape)

        return self.derive([a, b], mst.graph_mode()(call) if lazy else call, model)

    @rule(target=twins, twin=twins, how=st.sampled_from([mst.evaluate, copy.copy, lambda tensor: +tensor]))
    def duplicate(self, twin, how):
        def model(result):
            return Twin(result, Cell(twin.cell.values, twin.cell.is_concrete or how is not copy.copy), twin.shape)

        return self.derive([twin], lambda: how(twin.tensor), model)

    @rule(twin=twins, values=VALUES)
    def write(self, twin, values):
        if twin.is_live:
            twin.tensor.set_data(values)
            twin.cell.values, twin.cell.is_concrete = values, True

    @rule(twin=twins, values=VALUES, hold=st.booleans())
    def write_through_an_export(self, twin, values, hold):
        if twin.is_live and twin.cell.is_concrete:
            export = np.from_dlpack(twin.tensor)
            export[...] = values.reshape(twin.shape)
            self.exports += [export] * hold
            if self.device == "cpu":
                twin.cell.values = values

    @rule(twin=twins)
    def free(self, twin):
        twin.tensor.free()
        if twin.is_owner and twin.cell is not None:
            twin.cell.values = None
        twin.cell = None

    @invariant()
    def every_tensor_matches_its_model(self):
        for twin in self.made:
            if not twin.is_live:
                with pytest.raises(mst.MSTensorError, match="freed"):
                    twin.tensor.numpy()
                continue
            assert twin.tensor.is_concrete == twin.cell.is_concrete
            value = twin.tensor if twin.cell.is_concrete else twin.tensor.evaluate()
            np.testing.assert_array_equal(value.numpy(), twin.cell.values.reshape(twin.shape))


def test_random_programs(device):
    run_state_machine_as_test(lambda: Program(device), settings=settings(max_examples=30, stateful_step_count=25))
