"""Operations on 64 rows at once, as LLVM vectors that map to any processor's registers.

A set of rows is a 64-bit mask. The bodies below run at compile time and build LLVM instructions.
"""

from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.extending import models, register_model

LANES = 64

# Callers leave out the first argument, which type checkers cannot know.
intrinsic: Any = extending.intrinsic

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)
_FLAGS = ir.VectorType(ir.IntType(1), LANES)


class _Totals(types.Type):
    """64 running int32 sums that stay in registers."""


@register_model(_Totals)
class _TotalsModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _INTEGERS)


_TOTALS = _Totals("sdm_totals")


def _repeat(builder: Any, value: Any) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, LANES), ir.Undefined)
    first = builder.insert_element(empty, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.Constant(_INTEGERS, None))


def _address(context: Any, builder: Any, kind: Any, arguments: Any, vector: Any) -> Any:
    array, row = arguments[:2]
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(
        builder.gep(data, [builder.mul(row, row.type(LANES))]), vector.as_pointer()
    )


@intrinsic
def at_most(typing: Any, values: Any, row: Any, threshold: Any) -> Any:
    """The mask of `values[row] <= threshold`, for contiguous float32 values (rows, 64)."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = builder.load(_address(context, builder, values, arguments, _FLOATS), align=4)
        flags = builder.fcmp_ordered("<=", lanes, _repeat(builder, arguments[2]))
        return builder.bitcast(flags, ir.IntType(LANES))

    return types.uint64(values, types.uint64, types.float32), build


@intrinsic
def totals_of(typing: Any, start: Any) -> Any:
    """64 running sums that all begin at `start`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _repeat(builder, arguments[0])

    return _TOTALS(types.int32), build


@intrinsic
def add_either(typing: Any, totals: Any, rows: Any, choice: Any, chosen: Any, other: Any) -> Any:
    """Add to `rows` the value `chosen` where `choice` holds them, and `other` elsewhere."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums = arguments[0]
        active, first = (builder.bitcast(mask, _FLAGS) for mask in arguments[1:3])
        step = builder.select(first, *(_repeat(builder, value) for value in arguments[3:]))
        return builder.select(active, builder.add(sums, step), sums)

    return _TOTALS(_TOTALS, types.uint64, types.uint64, types.int32, types.int32), build


@intrinsic
def store(typing: Any, out: Any, row: Any, totals: Any) -> Any:
    """`out[row] = totals`, for contiguous int32 values (rows, 64)."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, out, arguments, _INTEGERS)
        builder.store(arguments[2], address, align=4)
        return context.get_dummy_value()

    return types.none(out, types.uint64, _TOTALS), build


@intrinsic
def extremes(typing: Any, values: Any, row: Any) -> Any:
    """The lowest and highest of `values[row]`, for contiguous float32 values (rows, 64)."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = builder.load(_address(context, builder, values, arguments, _FLOATS), align=4)
        ends = []
        for comparison in "<>":
            best = lanes
            for half in (32, 16, 8, 4, 2, 1):
                order = ir.Constant(_INTEGERS, [(lane + half) % LANES for lane in range(LANES)])
                other = builder.shuffle_vector(best, best, order)
                best = builder.select(builder.fcmp_ordered(comparison, best, other), best, other)
            ends.append(builder.extract_element(best, ir.IntType(32)(0)))
        return context.make_tuple(builder, signature.return_type, ends)

    return types.UniTuple(types.float32, 2)(values, types.uint64), build
