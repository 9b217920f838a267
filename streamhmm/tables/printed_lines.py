"""The first lines of a text, each as a time and the rest, and whether a device printed them."""

import functools
import re
from collections.abc import Callable, Sequence
from itertools import dropwhile, pairwise, takewhile

from streamhmm.tables import cells, dates, headers, named_values, printed_times, stamps
from streamhmm.tables.printed_names import UsualNames
from streamhmm.tables.request import Wanted

Line = re.Match[str]  # with the groups `time`, `mark` and `rest`
_JUDGED, _JUDGED_AT_THE_END = 100, 20  # lines
_MOST_WAITING = 40  # lines of a pipe, so that rows outnumber its titles
_MANY_RECORDS = 45  # of the lines that are judged
_FEW_SYMBOLS = 10
_SEPARATOR = re.compile(r"[,;\t|]")
_MESSAGE = re.compile(r"\.\.|!")  # such as "Starting...", which is no header
_ZONE = re.compile(r"[A-Z]+|[+-][\d:]+")
_YEAR_OR_OFFSET = re.compile(r"(19|20)\d\d|[+-]\d\d( [A-Z]{3,})?")
_LEVEL = r"(?: \[? (?:DEBUG|INFO) \]? :? \ (?:-\ )? )?"  # a warning's number is no reading
# What an ESP32 prints at each start, before the user's program runs.
_BOOT = r"""ets\ \w{3}\ +\d+\ \d{4}\ | ESP-ROM:esp | Build:\w{3}\ +\d+\ \d{4}$ | rst:0x\w+\ \(
    | Saved\ PC:0x | configsip:\ | SPIWP:0x | clk_drv:0x | mode:\w+,\ clock\ div:
    | load:0x\w{8},len: | ho\ \d+\ tail\ \d+\ room | entry\ 0x\w{8}$"""
_BOOT_LINE = re.compile(rf"^(?:{_BOOT})", re.VERBOSE | re.MULTILINE)


def _any_line(may_have_zone: bool, may_have_dash: bool) -> re.Pattern[str]:
    stamp = stamps.pattern(may_have_zone, may_have_dash)
    line = rf"^ (?: {stamp} (?:\ +{_LEVEL}|$) )? (?: (?:{_BOOT}) .* )? (?P<rest>.*)"
    return re.compile(line, re.VERBOSE | re.MULTILINE)


def _each_has_a_zone(text: str) -> bool:
    """One, or two over a year. Otherwise -1306 after a time is a reading."""
    timed = (line for line in _any_line(False, False).finditer(text) if line["time"])
    zones = [_ZONE.match(line["rest"]) for line in timed]
    return all(zones) and len({zone[0] for zone in zones if zone}) <= 2


class PrintedLines:
    """`pattern` fits each line of the whole text."""

    def __init__(self, head: str, wanted: Wanted) -> None:
        text = "\n".join(head[: 1 << 16].split("\n")[:_JUDGED])
        has_zone = _each_has_a_zone(text)
        # Unless each time has one after it, a dash is a missing reading.
        dashed = (line for line in _any_line(has_zone, True).finditer(text) if line["time"])
        has_dash = all("-" in line["mark"] for line in dashed if line["rest"])
        self.pattern = _any_line(has_zone, has_dash)
        self.has_boot_text = bool(_BOOT_LINE.search(text))
        rests = [line["rest"] for line in self.pattern.finditer(text)]
        self.names = UsualNames(rests, wanted.features)
        self._text = self.pattern.sub(self._plain, text)
        self._last_texts = head[-(1 << 14) :].rstrip().split("\n")[-_JUDGED_AT_THE_END:]
        self.lines = [line for line in self.pattern.finditer(self._text) if line["rest"].strip()]
        self.last_time = next((line["time"] for line in self.lines[::-1] if line["time"]), "")
        self.has_dates = stamps.is_epoch(self.last_time) or dates.time_parts(self.last_time)[0]

    def _plain(self, line: Line) -> str:
        return line[0].removesuffix(line["rest"]) + self.names.plain(line["rest"])

    def time_and_rest(self, text: str) -> tuple[str, str]:
        """Of one line. If lines have no times before them, a lone time is the rest."""
        line = self.pattern.match(text)
        assert line
        time, rest = line["time"] or "", line["rest"]
        return (time, rest) if rest or self.last_time else ("", time)

    @functools.cached_property
    def texts(self) -> Sequence[str]:
        """Each of the first lines, without the time before it."""
        return [self.time_and_rest(line)[1] for line in self._text.split("\n")]

    def values_in(self, text: str) -> dict[str, str]:
        """The named ones of any line of the log."""
        return named_values.in_line(self.names.plain(self.time_and_rest(text)[1]))

    @functools.cached_property
    def records(self) -> list[dict[str, str]]:
        """The named values of the lines that have some."""
        return list(filter(None, (_record_in(line["rest"]) for line in self.lines)))

    def have_times_before_them(self) -> bool:
        """And not in a cell of their own."""
        titles = list(takewhile(lambda line: not line["time"], self.lines))
        body = self.lines[len(titles) :]
        if _are_most(body, _has_a_mark):
            return True
        if not body or any(map(_heads_times, titles)):
            return False
        if _are_most(body, _runs_into_a_reading):
            return True
        return not titles and _run_into_names(body)

    def are_records(self) -> bool:
        """Many or most of those with numbers, from the first record on."""
        with_digits = (line for line in self.lines if re.search(r"\d", line["rest"]))
        from_the_first = dropwhile(_is_no_record, with_digits)
        body = [line for line in from_the_first if not printed_times.in_line(line["rest"])]
        if sum(map(_is_a_record, body)) <= min(len(body) / 2, _MANY_RECORDS):
            return False
        return _is_json(body[0]) or len(_cells_of(body[0])) == 1 or not self._have_a_header()

    def name_measurements(self, wanted: Wanted) -> bool:
        """With no times before them, `zone:1` may be a symbol and `Serial: 123` a title."""
        if not self.are_records():
            return False
        if _is_json(self.lines[-1]):
            return True
        records = self.records
        if 2 * len(set(map(tuple, records))) > len(records) and not self._repeat_a_name(wanted):
            return False
        last_texts = map(self.names.plain, self._last_texts)
        if not any(map(_record_in, last_texts)) or self._have_a_header():
            return False
        if any(wanted.is_in(name) for record in records for name in record):
            return True
        every_cell = [cell for line in self.lines for cell in _cells_of(line)]
        if any(wanted.is_symbol(cell) or wanted.is_name(cell) for cell in every_cell):
            return False
        texts = {_without_other_cells(line["rest"]) for line in self.lines if _is_a_record(line)}
        are_measured = len(texts) > _FEW_SYMBOLS or any(
            re.search(r"\d[. ]|\d,\d", t) for t in texts
        )
        return are_measured or max(map(len, records)) > 1

    def may_be_titles(self, wanted: Wanted) -> bool:
        """Until a pipe has shown more, lines such as `Serial: 123` could be those or readings."""
        texts = [text for text in self.texts if text.strip()]
        if not 0 < len(texts) <= _MOST_WAITING or self._repeat_a_name(wanted):
            return False
        times = [text for text in texts if printed_times.in_line(text)]
        if 2 * (len(self.records) + len(times)) < len(texts) or self._have_a_header():
            return False
        return not any(wanted.is_symbol(cell.strip()) for cell in _SEPARATOR.split(texts[-1]))

    def _repeat_a_name(self, wanted: Wanted) -> bool:
        """One that is wanted, in lines of one form. A title would have it once."""
        forms = [tuple(record) for record in self.records if any(map(wanted.is_in, record))]
        return len(set(forms)) < len(forms)

    def _have_a_header(self) -> bool:
        """With a name for each cell of the first record, which is then a table's row."""
        titles = list(takewhile(_is_no_record, self.lines))
        if not 0 < len(titles) < len(self.lines) or _MESSAGE.search(titles[-1]["rest"]):
            return False
        names, row = _cells_of(titles[-1]), _cells_of(self.lines[len(titles)])
        could_be_a_cell = len(row) > 1 or not re.search(r"[. ]", row[0])
        return len(names) == len(row) and could_be_a_cell


def _is_json(line: Line) -> bool:
    return bool(named_values.JSON.match(line["rest"]))


def is_a_message(record: dict[str, str]) -> bool:
    """As `Error: timeout after 5 ms` and `Probe 2: OK` are: its numbers may be no readings."""
    (name, value), *_ = record.items()
    if name.split()[-1].isdecimal() and value[0].isalpha():
        return True
    notes = [note for note in _notes(record) if not (note[0] == "(" and cells.is_quantity(value))]
    return any(re.search(r"\d", note) for note in notes)


def _notes(record: dict[str, str]) -> list[str]:
    return [value for name, value in record.items() if named_values.is_a_note(name)]


@functools.lru_cache(2 * _JUDGED)  # since each question asks it of the same lines
def _record_in(text: str) -> dict[str, str]:
    """Its named values, unless it may as well be a message or a table's row."""
    record = named_values.in_line(text)
    if not record or not is_a_message(record):
        return record
    has_cells = any(re.search(r"[,;\t|]\s*-?\d", note) for note in _notes(record))
    values = (value for name, value in record.items() if not named_values.is_a_note(name))
    return record if any(map(cells.looks_measured, values)) and not has_cells else {}


def _is_a_record(line: Line) -> bool:
    return _is_json(line) or bool(_record_in(line["rest"]))


def _is_no_record(line: Line) -> bool:
    return not _is_a_record(line)


def _are_most(lines: Sequence[Line], is_such: Callable[[Line], bool]) -> bool:
    return 2 * sum(map(is_such, lines)) > len(lines)


def _cells_of(line: Line) -> list[str]:
    return [cell.strip() for cell in _SEPARATOR.split(line["rest"])]


def _without_other_cells(text: str) -> str:
    """`zone:1,20.5` may be a symbol and a reading. `power:20,5` has a decimal comma."""
    row = re.match(r"([^\s,;|]+[:=]\d+)(?!,\d+\s*$)[,;\t|]", text)
    return row[1] if row else text


def _heads_times(title: Line) -> bool:
    """As `Local time,power` does."""
    first = _cells_of(title)[0]
    return headers.names_a_time(first) and not any(map(dates.is_dated, first.split()))


def _has_a_mark(line: Line) -> bool:
    """As in `[10:00:00] 20.5`, but not in `10:00:00 - 15/03/2026,20.5` or `[10:00:00] ; 20.5`."""
    first = _cells_of(line)[0]
    if not (line["mark"] and first):
        return False
    return not (line["mark"].endswith("-") and dates.is_dated(first.split()[0]))


def _runs_into_a_reading(line: Line) -> bool:
    """As in `10:00:00 20.5,50`. In `10:00:00 20.5 50` the time is a cell like the others."""
    if not line["time"]:
        return False
    if _is_a_record(line):
        return True
    first, *others = _cells_of(line)
    if others:
        are_parted_by_spaces = any(re.search(r"\d [\d-]", cell) for cell in [first, *others])
        is_a_reading = cells.is_quantity(first) and not _YEAR_OR_OFFSET.fullmatch(first)
        return is_a_reading and not are_parted_by_spaces
    return cells.is_number(first.split()[0]) and not _would_make_cells(line["time"])


def _would_make_cells(time: str) -> bool:
    """Between spaces. Neither `Mar 15 10:00:00` would, nor a time with `,123` at its end."""
    if re.search(r",\d", time):
        return False
    return stamps.is_epoch(time) or dates.is_dated(time.split()[0])


def _run_into_names(lines: Sequence[Line]) -> bool:
    """As in `10:00:00 hall,20.5`. The end of a time, such as `MSK` or `p.m.`, seldom changes."""
    rows = [_cells_of(line) for line in lines if line["time"] and "," not in line["time"]]
    firsts = [row[0] for row in rows if len(row) > 1 and not dates.is_dated(row[0])]
    names = [cell for cell in firsts if cell[:1].isalpha() or cell.startswith("0x")]
    return 2 * len(names) > len(lines) and sum(a != b for a, b in pairwise(names)) > len(names) / 4
