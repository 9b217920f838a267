"""A file or a pipe as blocks of whole lines."""

import codecs
import contextlib
import io
import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import chardet

from streamhmm.errors import InputError

PIPE = Path("-")
BLOCK = 1 << 21
MAX_LINE = 1 << 25
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]


def blocks(source: io.BufferedIOBase, name: str) -> Iterator[tuple[int, str]]:
    """Each block with its first line's number. A pipe's lines are given as soon as they come."""
    data = source.read1(BLOCK)
    encoding = chardet.detect(data, max_bytes=BLOCK, include_encodings=_ENCODINGS)["encoding"]
    decoder = io.IncrementalNewlineDecoder(
        codecs.getincrementaldecoder(encoding or "utf-8")(), True
    )
    line, rest = 1, ""
    while True:
        try:
            text = rest + decoder.decode(data, final=not data)
        except UnicodeError:
            raise InputError(f"{name}: is not readable text; save it as CSV in UTF-8") from None
        end = text.rfind("\n") + 1 if data else len(text)
        if data and _open_quote(text, end):
            end = 0
        if end:
            yield line, text[:end]
        line, rest = line + text.count("\n", 0, end), text[end:]
        if len(rest) > MAX_LINE:
            raise InputError(
                f"{name}, line {line}: is over {MAX_LINE >> 20} MiB long, or never closes a quote"
            )
        if not data:
            return
        data = source.read1(BLOCK if not rest.count("\n") else BLOCK >> 6)


def _open_quote(text: str, end: int) -> bool:
    """Whether the lines up to `end` stop inside a quoted cell. A stray inch mark opens none."""
    last = text.rfind('"', 0, end)
    return last >= 0 and end - last < 1 << 16 and text.count('"', 0, end) % 2 == 1


class Text:
    """Blocks of text, of which those read to find the layout can be read again."""

    def __init__(self, path: Path, name: str) -> None:
        self.name, self.is_pipe, self._path = name, not path.is_file(), path
        self._rest = self._open()
        self._head = ""

    def _open(self) -> Iterator[tuple[int, str]]:
        with (
            contextlib.nullcontext(sys.stdin.buffer)
            if self._path == PIPE
            else self._path.open("rb") as file
        ):
            yield from blocks(file, self.name)  # type: ignore[arg-type]

    def more(self) -> tuple[str, bool]:
        """The text so far with one more block, and whether that is all."""
        text = next(self._rest, (0, ""))[1]
        self._head += text
        if text and not self.is_pipe:
            following = next(self._rest, (0, ""))[1]
            if not following or not self._head.endswith("\n") or len(self._head) < 1 << 16:
                self._head += following
            return self._head, not following
        return self._head, not text

    def again(self) -> Iterator[tuple[int, str]]:
        # Not `yield from`, which would close a pipe when a reader stops early.
        return chain([(1, self._head)], self._rest) if self.is_pipe else self._open()
