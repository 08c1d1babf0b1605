import warnings

import numpy as np

from mstensor._base.quiet import quiet_binary


def test_a_quiet_ufunc_can_be_entered_twice_at_once():
    class Interrupting:
        def __array__(self, dtype=None, copy=None):
            return divide(np.ones(1), np.zeros(1))

    divide = quiet_binary(np.divide)
    with warnings.catch_warnings(action="error"):
        assert np.isnan(divide(Interrupting(), np.inf))
