"""Changes each line of a text quickly, where most lines differ only in which digits they have."""

from collections.abc import Callable

import numpy as np

_TO_ZEROS = bytes.maketrans(b"123456789", b"000000000")


def each_line(change: Callable[[str], str], text: str) -> str:
    """`change` is given the lines with 0 for each digit, so it can be cached. It must keep them.

    The digits are then put back in their order.
    """
    data = text.encode()
    zeroed = data.translate(_TO_ZEROS)
    lines = map(change, zeroed.decode().split("\n"))
    changed = np.frombuffer(bytearray("\n".join(lines).encode()), np.uint8)
    were_digits = np.frombuffer(zeroed, np.uint8) == ord("0")
    changed[changed == ord("0")] = np.frombuffer(data, np.uint8)[were_digits]
    return changed.tobytes().decode()
