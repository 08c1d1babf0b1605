"""The differential fuzz of all ops against NumPy, of which `mstensor doctor --verify` runs one round."""

import os
import zlib

import numpy as np
import pytest
from oracles import Either
from support import counting, run_python

import mstensor as mst
from mstensor._cli import cases, verify
from mstensor._ops.table import ELEMENTWISE

# `make soak` asks for more.
ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "0"))
DOCTOR = """
    from mstensor._cli import cases, main
    every = cases.cases
    cases.cases = lambda seed: (each for each in every(seed) if {chosen})
    {damage}
    print(main.main(["doctor", "--verify"]))
"""


def test_every_row_of_the_op_table_has_a_case():
    assert {each.op for each in cases.cases(0)} >= set(ELEMENTWISE)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("seed", range(1, 2 + ROUNDS))
def test_the_reference_agrees_with_other_libraries(seed, monkeypatch):
    """The adapter is held against `cpu`, whose forms of many ops are our own."""
    monkeypatch.setattr(cases, "mst", Either(mst))
    monkeypatch.setattr(cases, "nn", Either(mst.nn))
    wrong = []
    for case in cases.cases(seed):
        found = case.function(*[mst.tensor(each, device="cpu") for each in case.arrays]).numpy()
        expected = np.asarray(case.function(*[each.copy() for each in case.arrays])).astype(found.dtype)
        if finding := verify.difference(case._replace(zeros_have_signs=False), found, expected, "smallest_subnormal"):
            wrong.append(f"{case.op} of {[each.dtype.name for each in case.arrays]}: {finding}")
    assert not wrong


def test_the_adapter_agrees_with_numpy():
    with counting() as growth:
        assert not [line for case in cases.cases(1) for line in verify.disagreements(case, "gpu")]
    assert growth.gpu_dispatches > 10 * growth.host_fallbacks


if ROUNDS:

    @pytest.mark.parametrize("nth", range(ROUNDS))
    def test_every_form_agrees_with_numpy(nth, any_form, request):
        seed = zlib.crc32(request.node.name.encode())
        assert not [line for case in cases.cases(seed) for line in verify.disagreements(case, any_form)]


def test_doctor_verifies_the_adapter():
    *_, verdict, _ = run_python(DOCTOR.format(chosen="each.op == 'astype'", damage="")).splitlines()
    assert verdict.startswith("ok      verify          gpu")
    assert "agrees with NumPy on 4 cases" in verdict


def test_doctor_names_an_op_that_the_adapter_gets_wrong():
    damage = "from mstensor._ops.table import ELEMENTWISE as rows; rows['logical_or'].wgsl = rows['logical_and'].wgsl"
    said = run_python(DOCTOR.format(chosen="each.op.startswith('logical')", damage=damage)).splitlines()
    assert said[-3].startswith("WRONG   verify          logical_or of ")
    assert said[-2].endswith("disagrees with NumPy on logical_or")
    assert said[-1] == "1"
