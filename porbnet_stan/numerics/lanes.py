"""A SIMD register of numbers, as a type for compiled code.

LLVM vectorises long loops by itself. It does badly with loops of two or three registers, and with sums that should
stay in registers, which is all that the algebra of small matrices has. `Lanes` values take ``+``, ``-`` and ``*``.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, overload, register_model

from porbnet_stan.numerics.compiled import compiled

LANES = 8 if "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2] else 4
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_FLAGS = ("contract", "nsz")


class _Lanes(types.Type):
    pass


_LANES = _Lanes("Lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


@compiled
def aligned(rows: int, columns: int) -> np.ndarray:
    """A matrix of zeros whose rows start on cache lines, given a multiple of eight columns."""
    flat = np.zeros(rows * columns + 8)
    start = -(flat.ctypes.data // 8) % 8
    return flat[start : start + rows * columns].reshape(rows, columns)


@intrinsic
def load(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """The `LANES` entries of a matrix from a column on. No bounds are checked."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=8)

    return _LANES(matrix, types.intp, types.intp), generate


@intrinsic
def store(_: Any, matrix: Any, row: Any, column: Any, values: Any) -> Any:
    """The inverse of `load`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[3], _address(context, builder, signature, arguments), align=8)

    return types.void(matrix, types.intp, types.intp, _LANES), generate


@intrinsic
def spread(_: Any, value: Any) -> Any:
    """One number in every lane."""
    return _LANES(types.float64), lambda context, builder, signature, arguments: _spread(builder, arguments[0])


@intrinsic
def total(_: Any, values: Any) -> Any:
    """The sum of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(ir.DoubleType(), [ir.DoubleType(), _VECTOR])
        reduce = cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.fadd.v{LANES}f64")
        return builder.call(reduce, [ir.DoubleType()(0), arguments[0]], fastmath=("reassoc", "nsz"))

    return types.float64(_LANES), generate


@intrinsic
def at_most(_: Any, values: Any, limit: Any) -> Any:
    """The lanes, each lowered to a limit. NaN stays NaN."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        limits = _spread(builder, arguments[1])
        return builder.select(builder.fcmp_ordered(">", arguments[0], limits), limits, arguments[0])

    return _LANES(_LANES, types.float64), generate


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind = signature.args[0]
    assert (kind.layout, kind.dtype) == ("C", types.float64)
    matrix = context.make_array(kind)(context, builder, arguments[0])
    return builder.bitcast(
        cgutils.get_item_pointer(context, builder, kind, matrix, arguments[1:3]), _VECTOR.as_pointer()
    )


def _spread(builder: Any, value: Any) -> Any:
    if value.type == _VECTOR:
        return value
    first = builder.insert_element(_VECTOR(ir.Undefined), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def _define(operation: Callable[[Any, Any], Any], instruction: str) -> None:
    """Let an operator take two `Lanes` values, or one and a float."""

    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(*(_spread(builder, each) for each in arguments), flags=_FLAGS)

        return _LANES(*(each if each == _LANES else types.float64 for each in (left, right))), generate

    @overload(operation, jit_options={"forceinline": True})
    def choose(left: Any, right: Any) -> Any:
        def implementation(left: Any, right: Any) -> Any:
            return apply(left, right)

        return implementation if _LANES in (left, right) else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
