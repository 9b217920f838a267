"""A file or a pipe as blocks of whole lines."""

import codecs
import contextlib
import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterator
from itertools import chain, islice
from pathlib import Path
from select import select

import numpy as np

from streamhmm.errors import InputError
from streamhmm.tables.spool import Spool
from streamhmm.tables.stopping import SIGNALS, Stopped

PIPE = Path("-")
BLOCK = 1 << 21
MAX_LINE = 1 << 25
_FULL_PIPE = 1 << 14
_MOMENT = 0.002  # seconds
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
# A quote opens a cell only at the cell's start, so an inch mark opens none.
_QUOTED_CELL = re.compile(r'(?<![^\n,;\t| ])"[^"]*+(?:""[^"]*+)*+("?)')


def blocks(
    source: io.BufferedIOBase, name: str, is_pipe: bool = False
) -> Iterator[tuple[int, str]]:
    """Each block with its first line's number. A pipe's lines are given as soon as they come."""
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    decoder = None  # plain ASCII says nothing of the encoding, so that waits for other bytes
    is_file = source.seekable()
    line = 1
    rest = ""
    while True:
        is_kept = is_pipe and line == 1  # a pipe's first block is read again at each check
        size = BLOCK >> 6 if "\n" in rest else BLOCK >> 4 if is_kept else BLOCK
        try:
            with SIGNALS.waiting() if is_pipe else contextlib.nullcontext():
                data = source.read(size) if is_file else source.read1(size)
        except Stopped:
            if line == 1:
                raise
            text = rest + newlines.decode("", final=True)
            if end := text.rfind("\n") + 1:  # a line that has only begun could be misread
                yield line, text[:end]
            return
        if not is_file:
            data = _with_what_has_come(data, source, size)
        is_last = len(data) < size if is_file else not data
        if not decoder and (not data.isascii() or b"\0" in data):
            if not data[-1:].isascii():  # it may end inside a character
                with contextlib.suppress(Stopped), SIGNALS.waiting():
                    data += source.readline(BLOCK)
            decoder = _decoder_for(data)
        try:
            decoded = decoder.decode(data, final=is_last) if decoder else data.decode()
        except UnicodeError:
            raise InputError(f"{name}: is not readable text; save it as CSV in UTF-8") from None
        text = rest + newlines.decode(decoded, final=is_last)
        end = len(text) if is_last else text.rfind("\n") + 1
        if not is_last and _open_quote(text, end):
            end = 0
        if end:
            yield line, text[:end]
        line += count_lines(text.encode()) - text.count("\n", end)
        rest = text[end:]
        if len(rest) > MAX_LINE:
            raise InputError(
                f"{name}, line {line}: is over {MAX_LINE >> 20} MiB long, or never closes a quote"
            )
        if is_last:
            return


def _with_what_has_come(part: bytes, pipe: io.BufferedIOBase, size: int) -> bytes:
    """A pipe holds little, so a writer that has filled it is given a moment to go on."""
    data = bytearray(part)
    with contextlib.suppress(OSError):  # Windows cannot wait for a pipe
        while _FULL_PIPE <= len(data) < size and part and select([pipe], [], [], _MOMENT)[0]:
            data += (part := pipe.read1(size - len(data)))
    return bytes(data)


def count_lines(data: bytes) -> int:
    """Those that end. numpy is several times quicker than `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))


def _decoder_for(data: bytes) -> codecs.IncrementalDecoder:
    import chardet

    encoding = chardet.detect(data, max_bytes=len(data), include_encodings=_ENCODINGS)["encoding"]
    return codecs.getincrementaldecoder(encoding or "utf-8")()


def _open_quote(text: str, end: int) -> bool:
    """Whether the lines up to `end` stop inside a quoted cell. Those of JSON never do."""
    last = text.rfind('"', 0, end)
    if last < 0 or end - last >= 1 << 16 or re.match(r'\s*\{\s*"', text):
        return False
    return text.count('"', 0, end) % 2 == 1 and "" in _QUOTED_CELL.findall(text, 0, end)


class Text:
    """Blocks of text, of which those read to find the layout can be read again."""

    def __init__(
        self,
        opened: Callable[[], io.BufferedIOBase],
        name: str,
        piped: Callable[[str], None] | None = None,
    ) -> None:
        """A pipe's blocks are also given to `piped`, each once."""
        self.name = name
        self.is_pipe = piped is not None
        self._piped = piped
        self._opened = opened
        self._head: list[tuple[int, str]] = []
        self._rest = self._open()
        self._is_spent = False

    def _open(self) -> Iterator[tuple[int, str]]:
        try:
            with contextlib.ExitStack() as stack:
                file = self._opened()
                if not self.is_pipe:
                    stack.enter_context(file)
                for line, text in blocks(file, self.name, self.is_pipe):
                    if self._piped:
                        self._piped(text)
                    yield line, text
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise InputError(f"{self.name}: is a damaged gzip file: {error}") from None

    def more(self) -> tuple[str, bool]:
        """The text so far with some more, and whether that is all."""
        wanted = 1 if self.is_pipe else 2  # a second block shows whether a short file has ended
        found = list(islice(self._rest, wanted))
        self._head += found
        return "".join(text for _, text in self._head), len(found) < wanted

    def again(self) -> Iterator[tuple[int, str]]:
        """From the start. A file is opened anew if an earlier reader went on from its head."""
        # Not `yield from`, which would close a pipe when a reader stops early.
        if self.is_pipe:
            return chain([(1, "".join(text for _, text in self._head))], self._rest)
        if self._is_spent:
            return self._open()
        self._is_spent = True
        return chain(self._head, self._rest)


class Rewritten:
    """The same lines, each changed once. What may be read again is kept."""

    def __init__(
        self,
        source: Text,
        rewrite: Callable[[str], str],
        report: Callable[[bool], None] | None = None,
    ) -> None:
        """`report` is called with whether the text has ended: then, and as a pipe goes on."""
        self.name, self.is_pipe = source.name, source.is_pipe
        self._source, self._rewrite, self._report = source, rewrite, report or (lambda _: None)
        self._spool = Spool(source.name)
        self._kept: dict[int, int] = {}  # keys in the spool, by first line

    def again(self) -> Iterator[tuple[int, str]]:
        for line, text in self._source.again():
            if self.is_pipe and line > 1:
                rewritten = self._rewrite(text)
                self._report(False)
                yield line, rewritten
                continue
            if line not in self._kept:
                self._kept[line] = self._spool.put(self._rewrite(text))
            yield line, self._spool.get(self._kept[line])
        self._report(True)


Lines = Text | Rewritten
