"""The table of elementwise ops. The back ends, gradients, and the Python and Java signatures all derive from it.

A row names the kinds that it takes: `b` for bool, `i` and `u` for integers, `f` for floats and `c` for complex numbers.
Its NumPy form is called as `numpy(*operands, out=out)`.

A WGSL form is an expression in the operands `a`, `b` and `c`. `T` is their WGSL type, so `add_T` becomes `add_f32`, a
function of the library in `_backends/gpu/wgsl`. Forms are keyed by the kinds that they serve, where a bool is a `u32`
of 0 or 1, `f` is float32 and (unless `h` comes first) float16, and `d` is float64. What has no form runs on the host.

A gradient takes the result's gradient `g`, the result `y` and the operands as terms, and gives one for each operand.
A complex z's gradient g means that the real loss moves by the real part of g dz, so one rule serves both kinds.
"""

from mstensor._ir.op import Elementwise, TypeRule
from mstensor._ops.rows import arithmetic, exponentials, logic, numpy_forms, trigonometry

ELEMENTWISE = {row.name: row for family in (arithmetic, exponentials, trigonometry, logic) for row in family.ROWS}

# Gives its operand the node's type and shape: a cast, a broadcast, or (of a scalar) a fill.
CONVERT = Elementwise(
    "convert", "x", "", TypeRule.SAME, "biufc", numpy_forms.convert, {"biufd": "a"}, lambda g, y, x: (g,)
)
