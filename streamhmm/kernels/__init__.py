"""Numba functions: arrays in, arrays out, one algorithm a file."""
