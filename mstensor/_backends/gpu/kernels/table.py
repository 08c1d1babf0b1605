"""The primitives that have kernels. Any other runs on the host."""

from collections.abc import Callable
from typing import NamedTuple

from mstensor._backends.gpu.context import Context
from mstensor._backends.gpu.kernels import (
    attention,
    convolution,
    matmul,
    movement,
    patches,
    pictures,
    positions,
    products,
    putting,
    scans,
    sorting,
    taking,
)
from mstensor._ir.op import Op
from mstensor._ir.task import Call, Kernel
from mstensor._ops.blocked_attention import ATTEND, ATTEND_BACKWARD
from mstensor._ops.convolution import CONVOLVE
from mstensor._ops.counting import IOTA
from mstensor._ops.matmul import MATMUL, SCORE, WEIGH
from mstensor._ops.movement import ASSEMBLE
from mstensor._ops.pictures.painting import PAINT
from mstensor._ops.pooling import MAX_POOL, SUM_POOL
from mstensor._ops.products import OTHERS, PRODUCT
from mstensor._ops.putting import GET, PUT
from mstensor._ops.scans import CUMULATIVE_PROD, CUMULATIVE_SUM
from mstensor._ops.searching import SEARCH
from mstensor._ops.sliding import FOLD, UNFOLD
from mstensor._ops.sorting import ARGSORT, SORT
from mstensor._ops.taking import POSITIONS, TAKE, UNTAKE


class Row(NamedTuple):
    """`prepare`, or the kernel that it gives, raises `BeyondAdapterError` to leave a call to the host."""

    prepare: Callable[[Context, Call], Kernel]
    takes_windows: bool = False  # If not, its operands lie whole and in order.
    takes_epilogue: bool = False
    only_launches: bool = True  # If not, its kernel also transfers, and cannot be recorded.


PRIMITIVES: dict[Op, Row] = {
    ASSEMBLE: Row(movement.assemble, takes_windows=True, takes_epilogue=True),
    ATTEND: Row(attention.forward, takes_windows=True),
    ATTEND_BACKWARD: Row(attention.backward, takes_windows=True),
    IOTA: Row(positions.iota),
    MATMUL: Row(matmul.prepare, takes_windows=True, takes_epilogue=True),
    SCORE: Row(matmul.prepare, takes_windows=True, takes_epilogue=True),
    WEIGH: Row(matmul.prepare, takes_windows=True, takes_epilogue=True),
    PAINT: Row(pictures.prepare, only_launches=False),
    POSITIONS: Row(positions.checked, only_launches=False),
    GET: Row(putting.prepare),
    PUT: Row(putting.prepare, takes_windows=True),
    SEARCH: Row(positions.search),
    TAKE: Row(taking.take, takes_epilogue=True, only_launches=False),
    UNTAKE: Row(taking.untake, takes_epilogue=True, only_launches=False),
    CUMULATIVE_SUM: Row(scans.prepare),
    CUMULATIVE_PROD: Row(products.prepare),
    PRODUCT: Row(products.prepare),
    OTHERS: Row(products.prepare),
    SORT: Row(sorting.prepare),
    ARGSORT: Row(sorting.prepare),
    CONVOLVE: Row(convolution.prepare, takes_epilogue=True),
    MAX_POOL: Row(patches.pool, takes_epilogue=True),
    SUM_POOL: Row(patches.pool, takes_epilogue=True),
    UNFOLD: Row(patches.unfold),
    FOLD: Row(patches.fold, takes_epilogue=True),
}
