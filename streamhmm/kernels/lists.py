"""A sparse matrix as lists that kernels can read a tile of columns at a time.

A tile has some *slots*. In each, every lane names one row that has an entry in the lane's column,
or has an entry of zero. A column's rows rise from slot to slot.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamhmm.kernels.packing import Floats, Integers, lanes_for, width_for


class Lists(NamedTuple):
    """`rows` and `entries` are [slot, lane], and `depths` each tile's number of slots."""

    rows: NDArray[np.int32]
    entries: Floats
    depths: Integers


def packed_tightly(matrix: Floats) -> Lists:
    """Each tile is as deep as its fullest column."""
    lanes, (columns, rows) = lanes_for(len(matrix)), np.nonzero(matrix.T)
    counts = np.bincount(columns, minlength=width_for(len(matrix)))
    depths = counts.reshape(-1, lanes).max(axis=1)
    rank = np.arange(len(columns)) - (np.cumsum(counts) - counts)[columns]
    at = (np.cumsum(depths) - depths)[columns // lanes] + rank, columns % lanes
    shape = depths.sum(), lanes
    lists = Lists(np.zeros(shape, np.int32), np.zeros(shape), depths)
    lists.rows[at], lists.entries[at] = rows, matrix[rows, columns]
    return lists


def by_diagonals(matrix: Floats) -> Lists:
    """A slot's rows follow one another, so one load reads them. They may run off either end."""
    size, (rows, columns) = len(matrix), np.nonzero(matrix)
    lanes = lanes_for(size)
    span = size + lanes
    first_rows = rows - columns % lanes
    keys, slots = np.unique(columns // lanes * span + first_rows + lanes, return_inverse=True)
    entries = np.zeros((len(keys), lanes))
    entries[slots, columns % lanes] = matrix[rows, columns]
    listed = (keys % span - lanes)[:, None] + np.arange(lanes)
    depths = np.bincount(keys // span, minlength=width_for(size) // lanes)
    return Lists(listed.astype(np.int32), entries, depths)
