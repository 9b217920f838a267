"""Values into and out of Arrow, by way of their buffers.

`pa.array`, `to_numpy`, and a Python value given to a compute function each import pandas if it is
installed, which takes longer than most commands do.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


def numbers(values: NDArray[Any]) -> Any:
    buffer = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, buffer])


def texts(values: Sequence[str]) -> Any:
    joined = "".join(values)
    sizes = map(len, values if joined.isascii() else map(str.encode, values))
    offsets = np.zeros(len(values) + 1, np.int32)
    np.fromiter(sizes, np.int32, len(values)).cumsum(out=offsets[1:])
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(joined.encode())]
    return pa.Array.from_buffers(pa.string(), len(values), buffers)


def text(value: str) -> Any:
    return texts([value])[0]


def to_numpy(column: Any, dtype: type) -> NDArray[Any]:
    """A column without nulls, cast to `dtype`. Raises ArrowInvalid if a cell cannot be."""
    cast = column.cast(pa.from_numpy_dtype(dtype))
    whole: NDArray[Any] = np.frombuffer(cast.buffers()[1] or b"", dtype, cast.offset + len(cast))
    return whole[cast.offset :]
