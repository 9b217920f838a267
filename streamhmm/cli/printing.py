"""Tables on the terminal. Users' names stay text: nothing in a cell is read as markup."""

import sys
from collections.abc import Iterable, Sequence


def print_warnings(warnings: Iterable[str]) -> None:
    for warning in warnings:
        print(f"warning: {warning}", file=sys.stderr)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.cells import cell_len

    lines = [[_visible(str(cell)) for cell in row] for row in [header, *rows]]
    widths = [max(cell_len(line[n]) for line in lines) for n in range(len(header))]
    print(f"\n{title}")
    for first, *rest in lines:
        cells = [
            " " * (width - cell_len(cell)) + cell
            for cell, width in zip(rest, widths[1:], strict=True)
        ]
        print("  " + "  ".join([first + " " * (widths[0] - cell_len(first)), *cells]).rstrip())


def _visible(text: str) -> str:
    return text if text.isprintable() else repr(text)


def duration(seconds: float) -> str:
    """As a config would spell it."""
    size, unit = next(
        (s, u) for s, u in ((3600, "h"), (60, "min"), (1, "s")) if seconds >= 2 * s or s == 1
    )
    return f"{seconds / size:.3g}{unit}" if seconds < 3.6e6 else f"{seconds / 86400:.0f}d"
