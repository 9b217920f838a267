"""How one column spells its times, judged from all that it holds."""

import contextlib
import copy
import re
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, timedelta, timezone, tzinfo
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamhmm.errors import InputError, quote
from streamhmm.kernels.packing import Floats, Integers
from streamhmm.kernels.resample import NEVER
from streamhmm.model.observations import Domain, Feature
from streamhmm.readings.times import LONGEST_ELAPSED, SECOND, read_time, unit_of
from streamhmm.readings.values import Unreadable
from streamhmm.tables import arrow, cells, columns, dates, summer_time, time_columns
from streamhmm.tables.numerals import Numerals

_SERIAL_DAYS = 32_874, 55_153  # 1990 to 2050
_FIRST_LIKELY = 1e9  # seconds since 1970: 2001
_MOST_DAYS = 100_000  # that are looked at for their order
_ELAPSED = Feature("time", None, Domain("a time under three years", -1e17, 1e17))


class Clock:
    """Reads a column of times. If it `is_elapsed`, they count from some start, and not from 1970.

    `whole` gives the column in parts. `order` and `zone` are what the user said, and `stated`
    is a zone that the file names elsewhere.
    """

    def __init__(
        self,
        heading: str,
        sample: Sequence[str],
        whole: Callable[[], Iterable[Any]],
        numerals: Numerals,
        order: dates.Order | None,
        zone: tzinfo,
        stated: tzinfo | None = None,
    ) -> None:
        stated = dates.zone_in(heading) or stated
        self.zone = stated or zone
        self._has_zeros = any(re.search(r":0\d", cell) for cell in sample)
        self._numerals = numerals
        self._order: dates.Order = order or "dmy"
        self._read_count: Callable[[str, tzinfo], int] | None = None
        self._elapsed_unit: float | None = None
        self._counts_from_1970 = False
        self.unit_question: str | None = None  # if its seconds could as well be milliseconds
        if (numbers := time_columns.numbers_in(sample)) is not None:
            self._judge_numbers(heading, numbers)
        elif order is None:
            self._order = _date_order(sample, whole, dates.order_in(heading))
        self.is_elapsed = self._elapsed_unit is not None
        # Whether its times may be those of a clock that is put back in autumn.
        self.is_local = not isinstance(stated, timezone) and self._depends_on_zone(sample)

    def read(self, column: Any) -> Integers:
        """Microseconds, and NEVER for an empty cell."""
        if self._elapsed_unit is not None:
            counts = columns.converter(_ELAPSED, self._numerals, lenient=False)(column)
            known = np.isfinite(counts)
            elapsed = np.round(np.where(known, counts, 0) * self._elapsed_unit).astype(np.int64)
            return np.where(known, elapsed, NEVER)
        if (times := self._at_once(column)) is not None:
            return times
        if self._read_count:
            self._numerals.study(column)
        times = columns.read_each(
            column, lambda cell: NEVER if cells.is_blank(cell) else self._one(cell, self.zone)
        )
        if self.is_local and self.zone.utcoffset(None) is None:
            self._require_no_skipped_hour(column, times)
        return times

    def read_in_zones(self, column: Any, zones: Any) -> Integers:
        """With a zone for each row. One that names none has the clock's own."""
        names, which = columns.distinct(zones)
        times = np.empty(len(column), np.int64)
        for number, name in enumerate(names):
            rows = np.flatnonzero(which == number)
            local = copy.copy(self)
            local.zone = dates.zone_of_cell(name) or self.zone
            try:
                times[rows] = local.read(column.take(arrow.numbers(rows)))
            except columns.BadCell as bad:
                raise columns.BadCell(rows.item(bad.row), bad.cell, bad.why) from None
        return times

    def _require_no_skipped_hour(self, column: Any, times: Integers) -> None:
        """A clock that is not put forward shows in spring, where two hours would fall together."""
        rows = summer_time.rows_after_a_leap(times, self.zone)
        found = [str(column[row].as_py()) for row in rows.tolist()]
        offsets = np.array([self._one(cell, UTC) for cell in found], np.int64) - times[rows]
        is_skipped = offsets < offsets.max(initial=NEVER)
        if is_skipped.any() and times[rows[is_skipped]].max() >= times[rows[~is_skipped]].min():
            first = int(is_skipped.argmax())
            raise columns.BadCell(
                rows.item(first),
                found[first],
                f"does not exist in {self.zone}; if its clock is never put forward, name an offset"
                " such as UTC+1 in place of that zone",
            )

    def _judge_numbers(self, heading: str, numbers: Floats) -> None:
        stem, unit = time_columns.without_unit(heading)
        usual = float(np.median(numbers))
        as_dates = (dates.time_parts(dates.expanded(f"{n:.0f}"))[0] for n in numbers)
        has_fractions = bool((numbers % 1).any())
        is_from_1970 = stem.startswith(("epoch", "unix"))
        if unit is None and not has_fractions and all(as_dates):
            self._read_count = _read_compact
        elif unit is None and _are_serial(usual, has_fractions, stem):
            self._read_count = lambda text, zone: dates.read_serial(float(text), zone)
        elif usual * (unit or SECOND) < LONGEST_ELAPSED:
            self._elapsed_unit = unit or SECOND
            if unit is None and not has_fractions and _may_be_milliseconds(numbers):
                self.unit_question = (
                    f"the column {quote(heading)} may count seconds or milliseconds;"
                    ' put the unit in its heading, as in "time (ms)"'
                )
        elif usual < _FIRST_LIKELY and not is_from_1970 and (np.diff(numbers) % 60).any():
            raise AmbiguousTimes(
                f"the column {quote(heading)} may count from 1970 or from a start of its own;"
                ' put the unit in its heading, as in "time (ms)", or name it "epoch"'
            )
        else:
            self._read_count = read_time
            self._counts_from_1970 = True

    def _depends_on_zone(self, sample: Sequence[str]) -> bool:
        if self.is_elapsed or self._counts_from_1970:
            return False
        for cell in sample:
            with contextlib.suppress(Unreadable):
                return self._one(cell, UTC) != self._one(cell, timezone(timedelta(hours=1)))
        return True

    def _one(self, cell: str, zone: tzinfo) -> int:
        if self._read_count and cells.is_number(text := self._numerals.plain(cell), "."):
            return self._read_count(text, zone)
        if cell.strip().isdecimal() and len(cell.strip()) < 9:
            raise Unreadable("is a number among dates")
        if self._has_zeros and dates.lacks_a_zero(cell):
            raise Unreadable("is shorter than the other times")
        return dates.read_moment(cell, self._order, zone)

    def _at_once(self, column: Any) -> Integers | None:
        """The usual spellings, by Arrow."""
        if self._counts_from_1970:
            with contextlib.suppress(pa.ArrowInvalid, Unreadable):
                counts = arrow.to_numpy(column, np.float64)
                if (unit := unit_of(counts.min())) == unit_of(counts.max()):
                    return np.asarray(np.round(counts * unit), np.int64)
        if self._read_count or column.type != pa.string():
            return None
        if (times := _iso_times(column, pa.timestamp("us", "UTC"))) is not None:
            return times
        if (offset := self.zone.utcoffset(None)) is None:
            return None
        times = _iso_times(column, pa.timestamp("us"))
        if times is None:
            with contextlib.suppress(columns.BadCell):
                respelt = self._with_iso_days(column)
                times = _iso_times(respelt, pa.timestamp("us"))
                times = _twelve_hour_times(respelt) if times is None else times
        return None if times is None else times - offset // timedelta(microseconds=1)

    def _with_iso_days(self, column: Any) -> Any:
        """A file has few different days, so each is read once, and respelt."""
        parts = pc.extract_regex(column, r"^(?P<day>\d+[./-]\d+[./-]\d+) (?P<clock>[\d:. APM]+)$")
        if parts.null_count:
            return column
        midnights = columns.read_each(parts.field("day"), lambda day: self._one(day, UTC))
        days = arrow.numbers(midnights).cast(pa.timestamp("us")).cast(pa.date32()).cast(pa.string())
        return pc.binary_join_element_wise(days, parts.field("clock"), arrow.text(" "))


class AmbiguousTimes(InputError):
    """A column's times can be read in several ways."""


def joined(parts: Sequence[Any]) -> Any:
    """The cells of the columns that `time_columns.find` gave, as one column."""
    if len(parts) == 1:
        return parts[0]
    texts = [part.cast(pa.string()) for part in parts]
    if len(texts) >= 3 and cells.is_number(texts[2][0].as_py()):
        if texts[-1][0].as_py().strip().lower() in ("am", "pm"):
            return pc.binary_join_element_wise(
                _from_numbers(texts[:-1]), texts[-1], arrow.text(" ")
            )
        return _from_numbers(texts)
    day, clock, *half = texts
    if ":" not in clock[0].as_py():
        for form, usual in time_columns.BARE_CLOCKS:
            clock = pc.replace_substring_regex(clock, form, usual)
    return pc.binary_join_element_wise(day, clock, *half, arrow.text(" "))


def _from_numbers(parts: Sequence[Any]) -> Any:
    """A year, a month and a day, and then an hour and so on, or a time of day."""
    bare = (pc.replace_substring_regex(part, r"^\s+|(\.0)?\s*$", "") for part in parts)
    year, month, day, *clock = (pc.replace_substring_regex(p, r"^(\d)$", r"0\1") for p in bare)
    days = pc.binary_join_element_wise(year, month, day, arrow.text("-"))
    is_dated = pc.not_equal(days, arrow.text("--"))
    if not clock:
        return pc.if_else(is_dated, days, arrow.text(""))
    if len(clock) == 1 and ":" not in clock[0][0].as_py():
        clock.append(arrow.text("00"))
    clocks = pc.binary_join_element_wise(*clock, arrow.text(":"))
    moments = pc.binary_join_element_wise(days, clocks, arrow.text(" "))
    return pc.if_else(is_dated, moments, arrow.text(""))


def _may_be_milliseconds(numbers: Floats) -> bool:
    """Rows that are minutes apart are mostly whole minutes apart."""
    steps = np.abs(np.diff(numbers))
    usual = np.median(steps[steps > 0]) if steps.any() else 0
    return bool(usual >= 100 and usual % 60)


def _are_serial(usual: float, has_fractions: bool, stem: str) -> bool:
    if stem in ("date", "datetime"):
        return usual < 1e6
    is_recent = _SERIAL_DAYS[0] < usual < _SERIAL_DAYS[1]
    return is_recent and has_fractions and "elapsed" not in stem


def _read_compact(text: str, zone: tzinfo) -> int:
    spelled = dates.expanded(text.strip().removesuffix(".0"))
    if not dates.time_parts(spelled)[0]:
        raise Unreadable("is not a date")
    return dates.read_moment(spelled, "ymd", zone)


def _iso_times(column: Any, kind: Any) -> Integers | None:
    with contextlib.suppress(pa.ArrowInvalid):
        column[:1].cast(kind)  # fails sooner than the whole would
        return arrow.to_numpy(column.cast(kind), np.int64)
    return None


def _twelve_hour_times(column: Any) -> Integers | None:
    for clock in ("%I:%M:%S %p", "%I:%M %p"):
        with contextlib.suppress(pa.ArrowInvalid):
            pc.strptime(column[:1], f"%Y-%m-%d {clock}", "us")
            return arrow.to_numpy(pc.strptime(column, f"%Y-%m-%d {clock}", "us"), np.int64)
    return None


def _date_order(
    sample: Sequence[str], whole: Callable[[], Iterable[Any]], headed: dates.Order | None
) -> dates.Order:
    open_to_doubt = r"\s*\d\d?[./-] ?\d\d?[./-]"
    doubtful = [cell for cell in sample if re.match(open_to_doubt, cell)]
    if not doubtful:
        return "dmy"
    days: dict[str, None] = {}
    for part in whole():
        found = pc.extract_regex(part, r"^\s*(?P<day>\d+[./-] ?\d+[./-] ?\d+)").drop_null()
        days |= dict.fromkeys(found.field("day").unique().to_pylist())
        orders = dates.possible_orders(list(days))
        # One order may also be left because the others have agreed with it so far.
        is_only = [o for o in dates.ORDERS if all(dates.read_day(d, o) for d in days)] == orders
        if (len(orders) == 1 and is_only) or len(days) > _MOST_DAYS:
            break
    has_clocks = len({re.sub(dates.NUMERIC_DAY, "", cell) for cell in doubtful}) > 1
    orders = dates.steadiest(list(days), orders, has_clocks)
    if len(orders) == 1:
        return orders[0]
    if headed in orders:
        return headed
    if "dmy" in orders and all("." in day for day in days):  # as every country with dots has it
        return "dmy"
    firsts = {"dmy": "day", "mdy": "month", "ymd": "year"}
    choices = ", or ".join(
        f"--dates {order} if the {firsts[order]} comes first" for order in orders
    )
    raise AmbiguousTimes(f"the date in {quote(doubtful[0])} is ambiguous; say {choices}")
