"""A fixed-width vector of float64 for kernels.

Numba leaves vectorising to LLVM, which will not keep a running maximum and its position in
registers. This type says so outright, and LLVM maps it onto whatever the processor has.
Arithmetic and comparisons work lane by lane; a number stands for itself in every lane.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Vector = Any
Tiles = Any  # a pointer whose items are vectors

_DOUBLE, _INT32, _INT64 = ir.DoubleType(), ir.IntType(32), ir.IntType(64)


class _Laned(types.Type):
    """A Numba type with a fixed number of lanes."""

    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(f"{type(self).__name__}{lanes}")


class _Vector(_Laned):
    """A float64 in each lane."""


class _Mask(_Laned):
    """The result of a comparison in each lane."""


class _Tiles(_Laned):
    """A pointer to float64 memory, indexed in whole vectors."""


def _represent(kind: type, form: Callable[[int], Any]) -> None:
    class Representation(models.PrimitiveModel):
        """How LLVM holds a value of the type."""

        def __init__(self, manager: Any, laned: _Laned) -> None:
            super().__init__(manager, laned, form(laned.lanes))

    register_model(kind)(Representation)


_represent(_Vector, lambda lanes: ir.VectorType(_DOUBLE, lanes))
_represent(_Mask, lambda lanes: ir.VectorType(ir.IntType(1), lanes))
_represent(_Tiles, lambda lanes: ir.VectorType(_DOUBLE, lanes).as_pointer())


def _lanes(*kinds: Any) -> int:
    return next((kind.lanes for kind in kinds if isinstance(kind, _Laned)), 0)


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INT32, len(order))(order))


def _spread(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """The arguments, with each number repeated across a vector."""
    lanes = _lanes(*signature.args)
    spread = []
    for kind, value in zip(signature.args, values, strict=True):
        if not isinstance(kind, _Laned):
            number = context.cast(builder, value, kind, types.float64)
            value = builder.insert_element(ir.VectorType(_DOUBLE, lanes)(None), number, _INT32(0))
            value = _shuffle(builder, value, [0] * lanes)
        spread.append(value)
    return spread


def _lanewise(result: Any, build: Callable[..., Any], *kinds: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return build(builder, *_spread(context, builder, signature, values))

    return result(*kinds), generate


def _operator(function: Any, operand: type, result: type, build: Callable[..., Any]) -> None:
    def typer(a: Any, b: Any) -> Any:
        return result(_lanes(a, b)) if isinstance(a, operand) or isinstance(b, operand) else None

    type_callable(function)(lambda _: typer)
    for pair in ((operand, operand), (operand, types.Number), (types.Number, operand)):
        lower_builtin(function, *pair)(lambda c, b, s, v: build(b, *_spread(c, b, s, v)))


for _name, _code in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _prefix in ("", "i"):
        _operator(
            getattr(operator, _prefix + _name), _Vector, _Vector, getattr(ir.IRBuilder, _code)
        )
for _name, _code in {"gt": ">", "ge": ">=", "lt": "<", "eq": "=="}.items():
    _operator(
        getattr(operator, _name), _Vector, _Mask, lambda b, x, y, c=_code: b.fcmp_ordered(c, x, y)
    )
_operator(operator.and_, _Mask, _Mask, ir.IRBuilder.and_)
_operator(operator.or_, _Mask, _Mask, ir.IRBuilder.or_)

type_callable(operator.getitem)(
    lambda _: lambda at, k: _Vector(at.lanes) if isinstance(at, _Tiles) else None
)
type_callable(operator.setitem)(
    lambda _: lambda at, k, value: types.none if isinstance(at, _Tiles) else None
)


@lower_builtin(operator.getitem, _Tiles, types.Integer)
def _load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.load(builder.gep(values[0], [values[1]]), align=8)


@lower_builtin(operator.setitem, _Tiles, types.Integer, types.Any)
def _store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    value = _spread(context, builder, signature, values)[2]
    builder.store(value, builder.gep(values[0], [values[1]]), align=8)
    return context.get_dummy_value()


@lower_builtin(operator.getitem, _Vector, types.Integer)
def _lane(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.extract_element(*values)


type_callable(operator.getitem)(
    lambda _: lambda vector, i: types.float64 if isinstance(vector, _Vector) else None
)
type_callable(len)(lambda _: lambda laned: types.int64 if isinstance(laned, _Laned) else None)
lower_builtin(len, _Laned)(lambda c, b, signature, v: _INT64(signature.args[0].lanes))


@intrinsic(prefer_literal=True)
def tiles(_: Any, data: Any, lanes: Any) -> Any:
    """A float64 pointer or contiguous array, as vectors. `lanes` is a constant, or an example."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = values[0]
        if isinstance(data, types.Array):
            address = context.make_array(data)(context, builder, address).data
        return builder.bitcast(address, context.get_value_type(signature.return_type))

    return _Tiles(_lanes(lanes) or lanes.literal_value)(data, lanes), generate


@intrinsic
def fill(_: Any, like: Any, number: Any) -> Any:
    """`number` in every lane of a vector as wide as `like`."""
    return _lanewise(_Vector(like.lanes), lambda builder, _, value: value, like, number)


@intrinsic
def positions(_: Any, like: Any) -> Any:
    """0, 1, 2, ... across the lanes."""
    constant = ir.VectorType(_DOUBLE, like.lanes)([float(i) for i in range(like.lanes)])
    return _lanewise(_Vector(like.lanes), lambda builder, _: constant, like)


@intrinsic
def where(_: Any, mask: Any, a: Any, b: Any) -> Any:
    return _lanewise(_Vector(mask.lanes), ir.IRBuilder.select, mask, a, b)


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@intrinsic
def larger(_: Any, a: Any, b: Any) -> Any:
    """The larger in each lane; `b` where `a` is NaN."""
    return _lanewise(_Vector(_lanes(a, b)), _larger, a, b)


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a × b + c, fused where the processor can."""

    return _lanewise(_Vector(_lanes(a, b, c)), _named("fmuladd"), a, b, c)


@intrinsic
def round_down(_: Any, vector: Any) -> Any:
    return _lanewise(_Vector(vector.lanes), _named("floor"), vector)


def _named(operation: str) -> Callable[..., Any]:
    """One of LLVM's own, from vectors to a vector."""

    def build(builder: Any, *values: Any) -> Any:
        kind = values[0].type
        name = f"llvm.{operation}.v{kind.count}f64"
        signature = ir.FunctionType(kind, [kind] * len(values))
        return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)

    return build


def _fold(combine: Callable[..., Any], vector: Any) -> Any:
    def build(builder: Any, value: Any) -> Any:
        while (half := value.type.count // 2) > 0:
            low, high = list(range(half)), list(range(half, 2 * half))
            value = combine(builder, _shuffle(builder, value, low), _shuffle(builder, value, high))
        return builder.extract_element(value, _INT32(0))

    return _lanewise(types.float64, build, vector)


@intrinsic
def greatest(_: Any, vector: Any) -> Any:
    return _fold(_larger, vector)


@intrinsic
def total(_: Any, vector: Any) -> Any:
    return _fold(ir.IRBuilder.fadd, vector)


@intrinsic
def bits(_: Any, mask: Any) -> Any:
    """An integer whose bit i is lane i of the mask."""

    def build(builder: Any, value: Any) -> Any:
        return builder.zext(builder.bitcast(value, ir.IntType(mask.lanes)), _INT64)

    return _lanewise(types.int64, build, mask)


@intrinsic
def lowest_bit(_: Any, number: Any) -> Any:
    return types.int64(types.int64), lambda c, builder, s, v: builder.cttz(v[0], cgutils.false_bit)


@intrinsic(prefer_literal=True)
def shift_bits(_: Any, vector: Any, left: Any) -> Any:
    """Each lane's bit pattern moved left by a count, or right by a negative one."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        integers = ir.VectorType(_INT64, vector.lanes)
        move = builder.shl if left.literal_value > 0 else builder.lshr
        count = integers([abs(left.literal_value)] * vector.lanes)
        return builder.bitcast(move(builder.bitcast(values[0], integers), count), values[0].type)

    return _Vector(vector.lanes)(vector, left), generate


@intrinsic
def merge_bits(_: Any, a: Any, b: Any) -> Any:
    """The bitwise or of each lane's patterns."""

    def build(builder: Any, x: Any, y: Any) -> Any:
        integers = ir.VectorType(_INT64, x.type.count)
        merged = builder.or_(builder.bitcast(x, integers), builder.bitcast(y, integers))
        return builder.bitcast(merged, x.type)

    return _lanewise(_Vector(_lanes(a, b)), build, a, b)


@intrinsic
def store_integers(_: Any, at: Any, vector: Any) -> Any:
    """Write the lanes, which hold whole numbers, to a pointer of a narrow integer type."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        whole = builder.fptosi(values[1], ir.VectorType(_INT32, vector.lanes))
        narrow = builder.trunc(whole, ir.VectorType(ir.IntType(at.dtype.bitwidth), vector.lanes))
        builder.store(narrow, builder.bitcast(values[0], narrow.type.as_pointer()), align=1)
        return context.get_dummy_value()

    return types.none(at, vector), generate


@intrinsic
def gather(_: Any, like: Any, numbers: Any, indexes: Any) -> Any:
    """The vectors numbers[indexes[lane]] and indexes[lane], from float64 and int32 pointers."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        found = ir.VectorType(_DOUBLE, like.lanes)(None)
        for lane in map(_INT32, range(like.lanes)):
            index = builder.load(builder.gep(values[2], [lane]))
            found = builder.insert_element(
                found, builder.load(builder.gep(values[1], [index])), lane
            )
        row = builder.bitcast(values[2], ir.VectorType(_INT32, like.lanes).as_pointer())
        places = builder.sitofp(builder.load(row, align=4), found.type)
        return context.make_tuple(builder, signature.return_type, [found, places])

    return types.UniTuple(_Vector(like.lanes), 2)(like, numbers, indexes), generate
