"""How arrays are laid out for kernels.

A row of states is padded to `width`, a whole number of vectors. Each array passed to a kernel
costs as much as a small model's step, so related arrays share one int64 buffer: a header of named
slots, each holding a number or the byte offset of a section.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numba.core import types
from numba.extending import intrinsic
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]
Pointer = Any

MAX_LANES = 16
_CACHE_LINE = 8  # in items


def lanes_for(states: int) -> int:
    return min(MAX_LANES, max(2, 1 << (states - 1).bit_length()))


def width_for(states: int) -> int:
    return states + -states % lanes_for(states)


def aligned(size: int) -> Floats:
    """Zeros that begin on a cache line: a vector load across two lines takes twice as long."""
    block = np.zeros(size + _CACHE_LINE)
    skip = -(block.__array_interface__["data"][0] // 8) % _CACHE_LINE
    return block[skip : skip + size]


def aligned_copy(array: Floats) -> Floats:
    copy = aligned(array.size).reshape(array.shape)
    copy[...] = array
    return copy


def padded(values: ArrayLike, filler: float = 0.0) -> Floats:
    """A copy whose last axis, the states, is padded to the width."""
    given = np.asarray(values, np.float64)
    *outer, states = given.shape
    result = np.full((*outer, width_for(states)), filler)
    result[..., :states] = given
    return result


def tiled(matrix: Floats, filler: float) -> Floats:
    """A square matrix as [tile of targets, source, lane], so that a tile is read in order."""
    square = padded(padded(matrix.T, filler).T, filler)
    return square.reshape(len(square), -1, lanes_for(len(matrix))).transpose(1, 0, 2)


def logarithm(values: ArrayLike) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(np.asarray(values, np.float64))


def pack(slots: Mapping[int, int | NDArray[Any]]) -> Integers:
    """One buffer from numbers and arrays by slot. Arrays hold a whole number of 8-byte words."""
    header = [0] * (max(slots) + 1)
    sections = {}
    end = len(header)
    for slot, value in slots.items():
        if isinstance(value, int):
            header[slot] = value
        else:
            end += -end % _CACHE_LINE
            header[slot], sections[end] = 8 * end, value
            end += value.nbytes // 8
    buffer = aligned(end).view(np.int64)
    buffer[: len(header)] = header
    for at, value in sections.items():
        buffer[at : at + value.nbytes // 8].view(value.dtype).reshape(value.shape)[...] = value
    return buffer


@intrinsic
def pointer(_: Any, array: Any) -> Any:
    """The address of a contiguous array's first item. Flags are read as bytes."""
    item = types.uint8 if array.dtype == types.boolean else array.dtype

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.make_array(array)(context, builder, values[0]).data

    return types.CPointer(item)(array), generate


@intrinsic
def ahead(_: Any, at: Any, items: Any) -> Any:
    """A pointer moved on by a number of items."""
    return at(at, types.int64), lambda c, builder, s, values: builder.gep(values[0], [values[1]])


@intrinsic
def section(_: Any, header: Any, slot: Any, dtype: Any) -> Any:
    """A pointer to the section whose offset stands in a slot of the header."""
    result = types.CPointer(getattr(dtype, "instance_type", None) or dtype.dtype)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        offset = builder.load(builder.gep(values[0], [values[1]]))
        start = builder.bitcast(values[0], context.get_value_type(types.voidptr))
        return builder.bitcast(builder.gep(start, [offset]), context.get_value_type(result))

    return result(header, types.int64, dtype), generate


@intrinsic
def recast(_: Any, at: Any, like: Any) -> Any:
    """A pointer to the same place, with the type of another."""
    return like(at, like), lambda c, builder, s, values: builder.bitcast(values[0], values[1].type)


@intrinsic
def as_float(_: Any, header: Any, slot: Any) -> Any:
    """A pointer to a slot of the header that holds a float64."""
    result = types.CPointer(types.float64)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(builder.gep(values[0], [values[1]]), context.get_value_type(result))

    return result(header, types.int64), generate


@intrinsic
def word(_: Any, at: Any) -> Any:
    """The eight bytes at a pointer, wherever it points, as an int64."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        words = context.get_value_type(types.CPointer(types.int64))
        return builder.load(builder.bitcast(values[0], words), align=1)

    return types.int64(at), generate
