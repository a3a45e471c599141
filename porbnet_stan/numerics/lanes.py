"""A SIMD register of numbers in single or double precision, as a type for compiled code.

LLVM vectorises long loops by itself. It does badly with loops of two or three registers, and with sums that should
stay in registers, which is all that the algebra of small matrices has. `Lanes` values take ``+``, ``-`` and ``*``.
"""

import operator
from collections.abc import Callable, Sequence

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.base import BaseContext
from numba.core.datamodel import DataModelManager
from numba.core.registry import cpu_target
from numba.core.typing import Context, Signature
from numba.extending import intrinsic, models, overload, register_model
from numpy.typing import DTypeLike

from porbnet_stan.numerics.compiled import compiled

_BYTES = 64 if "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2] else 32
LANES = _BYTES // 8  # in double precision
_FLAGS = ("contract", "nsz")

Operands = Sequence[ir.Value]
Intrinsic = tuple[Signature, Callable[..., ir.Value | None]]  # its types, and what generates its code


class _Lanes(types.Type):
    def __init__(self, dtype: types.Type) -> None:
        assert isinstance(dtype, types.Float)
        super().__init__(f"Lanes({dtype})")
        self.dtype, self.count = dtype, 8 * _BYTES // dtype.bitwidth


@register_model(_Lanes)
def _model(manager: DataModelManager, kind: _Lanes) -> models.PrimitiveModel:
    return models.PrimitiveModel(manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), kind.count))


@compiled
def aligned(rows: int, columns: int, dtype: DTypeLike) -> np.ndarray:
    """Make a matrix of zeros whose rows start on cache lines, if each fills a whole number of them."""
    flat = np.zeros(rows * columns + 16, dtype)
    start = -np.int64(flat.ctypes.data % 64) % 64 // flat.itemsize
    return flat[start : start + rows * columns].reshape(rows, columns)


@intrinsic
def lanes_of(_: Context, matrix: types.Array) -> Intrinsic:
    """Say how many numbers a register holds, of a NumPy type or of a matrix's. It is a constant."""
    return types.intp(matrix), lambda context, *_: context.get_constant(types.intp, _Lanes(matrix.dtype).count)


@intrinsic
def blank(_: Context, matrix: types.Array) -> Intrinsic:
    """Make a register of zeros, in a matrix's precision."""
    kind = _Lanes(matrix.dtype)
    return kind(matrix), lambda context, *_: context.get_value_type(kind)(None)


@intrinsic
def load(_: Context, matrix: types.Array, row: types.Integer, column: types.Integer) -> Intrinsic:
    """Load a register of a matrix's entries, from a column on. No bounds are checked."""

    def generate(context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Operands) -> ir.Value:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return _Lanes(matrix.dtype)(matrix, types.intp, types.intp), generate


@intrinsic
def store(_: Context, matrix: types.Array, row: types.Integer, column: types.Integer, values: _Lanes) -> Intrinsic:
    """Write a register to a matrix's entries, from a column on."""

    def generate(context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Operands) -> None:
        builder.store(arguments[3], _address(context, builder, signature, arguments), align=4)

    return types.void(matrix, types.intp, types.intp, _Lanes(matrix.dtype)), generate


@intrinsic
def total(_: Context, values: _Lanes) -> Intrinsic:
    """Sum the lanes."""

    def generate(context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Operands) -> ir.Value:
        number, name = arguments[0].type.element, f"llvm.vector.reduce.fadd.v{values.count}f{values.dtype.bitwidth}"
        reduce = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(number, [number, arguments[0].type]), name
        )
        return builder.call(reduce, [number(0), arguments[0]], fastmath=("reassoc", "nsz"))

    return values.dtype(values), generate


@intrinsic
def at_most(_: Context, values: _Lanes, limit: types.Float) -> Intrinsic:
    """Lower each of the lanes to a limit. NaN stays NaN."""

    def generate(context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Operands) -> ir.Value:
        limits = _spread(builder, arguments[1], arguments[0].type)
        return builder.select(builder.fcmp_ordered(">", arguments[0], limits), limits, arguments[0])

    return values(values, values.dtype), generate


@intrinsic
def floor(_: Context, values: _Lanes) -> Intrinsic:
    """Round each of the lanes down to a whole number."""

    def generate(context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Operands) -> ir.Value:
        vector, name = arguments[0].type, f"llvm.floor.v{values.count}f{values.dtype.bitwidth}"
        function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(vector, [vector]), name)
        return builder.call(function, arguments)

    return values(values), generate


def _address(context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Operands) -> ir.Value:
    kind = signature.args[0]
    assert kind.layout == "C"
    matrix = context.make_array(kind)(context, builder, arguments[0])
    entry = cgutils.get_item_pointer(context, builder, kind, matrix, arguments[1:3])
    return builder.bitcast(entry, context.get_value_type(_Lanes(kind.dtype)).as_pointer())


def _spread(builder: ir.IRBuilder, value: ir.Value, vector: ir.VectorType) -> ir.Value:
    if value.type == vector:
        return value
    first = builder.insert_element(vector(ir.Undefined), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), vector.count)(None))


def _define(operation: Callable[..., object], instruction: Callable[..., ir.Value]) -> None:
    """Let an operator take two `Lanes` values, or one and a float, which is rounded to its precision."""

    @intrinsic
    def apply(_: Context, left: types.Type, right: types.Type) -> Intrinsic:
        kind = next(each for each in (left, right) if isinstance(each, _Lanes))

        def generate(
            context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Operands
        ) -> ir.Value:
            operands = (_spread(builder, each, context.get_value_type(kind)) for each in arguments)
            return instruction(builder, *operands, flags=_FLAGS)

        return kind(*(kind if isinstance(each, _Lanes) else kind.dtype for each in (left, right))), generate

    @overload(operation, jit_options={"forceinline": True})
    def choose(left: types.Type, right: types.Type) -> Callable[..., object] | None:
        def implementation(left: types.Type, right: types.Type) -> object:
            return apply(left, right)

        return implementation if isinstance(left, _Lanes) or isinstance(right, _Lanes) else None


_define(operator.add, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)
