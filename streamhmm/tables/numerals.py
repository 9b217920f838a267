"""How one column spells its numbers: its decimal mark, and a unit after each."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from streamhmm.errors import InputError, quote
from streamhmm.tables import cells, prefixes

_LOOKED_AT = 300  # cells of each part of a column
_MOST_FIRSTS = 1000
_FEWEST_CROSSINGS = 4
_UNLIKELY = 0.01
_SPACED = r"^\s*([+−-]?[1-9]\d{0,2} \d{3})?\s*$"  # such as 1 234, or empty
_EITHER = r"^\s*[+−$€£¥\s-]*[1-9]\d{0,2}[.,]\d{3}(\s*[^\d\s.,eE].*)?\s*$"  # such as 1,234
_PAIR = r"^\s*(?P<first>-?\d+),(?P<second>0|[1-9]\d{0,2})\s*$"  # such as 120,80, but not 21,05


@dataclass
class Marks:
    """What some cells show of their decimal mark."""

    cells: int = 0
    points: float = 0  # how many must have decimal points
    commas: float = 0
    lists: float = 0  # such as 1,2,3
    wholes: bool = False  # whether any is a whole number from 1 to 999, as beside grouped ones
    either: str = ""  # one that could have either; with a comma, if any has
    only_pairs: bool = True  # whether every cell with a digit could be two whole numbers
    seconds: set[str] = field(default_factory=set)  # and what follows their commas
    firsts: set[str] = field(default_factory=set)  # some of what stands before them

    def add(self, column: Any) -> None:
        if column.type != pa.string():
            return
        self.cells += len(column)
        is_whole = pc.match_substring_regex(column, r"^\s*-?[1-9]\d{0,2}\s*$")
        self.wholes |= bool(pc.any(is_whole).as_py())
        if self.only_pairs:
            filled = column.filter(pc.match_substring_regex(column, r"\d"))
            pairs = pc.extract_regex(filled, _PAIR).drop_null()
            self.only_pairs = len(pairs) == len(filled)
            self.seconds.update(pairs.field("second").unique().to_pylist())
            if len(self.firsts) < _MOST_FIRSTS:
                self.firsts.update(pairs.field("first").unique().to_pylist())
        marked = column.filter(pc.match_substring_regex(column, "[.,]"))
        is_either = pc.match_substring_regex(marked, _EITHER)
        either, telling = marked.filter(is_either), marked.filter(pc.invert(is_either))
        with_comma = either.filter(pc.match_substring(either, ","))
        if len(with_comma) and "," not in self.either:
            self.either = with_comma[0].as_py()
        elif len(either) and not self.either:
            self.either = either[0].as_py()
        some = telling[:_LOOKED_AT].to_pylist()
        for cell in some:
            number, weight = cells.split_unit(cell)[0], len(telling) / len(some)
            if cells.is_number(number, "."):
                self.points += weight
            elif cells.is_number(number, ","):
                self.commas += weight
            elif cells.is_list(cell):
                self.lists += weight

    @property
    def mark(self) -> str | None:
        if not (self.points or self.commas or self.lists):
            return None
        return "," if self.commas > self.points + 10 * self.lists else "."


@dataclass(frozen=True)
class Surroundings:
    """What can settle a mark that the first cells of a column leave open."""

    whole: Callable[[], Iterable[Any]] = tuple  # the column, in parts
    neighbours: Callable[[], list[Marks]] = list  # the file's other columns
    said: str | None = None  # by the user
    may_group_with_points: bool = False  # a file with commas between its cells does not
    where: str = ""
    wanted_unit: str = ""  # by a model


class Numerals:
    """`study` each part of the column before its cells are read."""

    def __init__(self, around: Surroundings | None = None) -> None:
        self._around = around or Surroundings()
        self._mark: str | None = None
        self._knows_unit = False
        self.unit = ""
        self.is_converted = False  # to that unit, which most of its first cells do not have
        self.switch_words: set[str] = set()  # those read as 0 or 1 so far, such as "off"

    @property
    def decimal(self) -> str:
        return self._mark or "."

    def study(self, column: Any) -> None:
        if column.type != pa.string():
            return
        if not self._knows_unit:
            self._study_unit(column)
            self._require_no_decimal_space(column)
        if self._mark is None and _has_marks(column):
            marks = Marks()
            marks.add(column)
            self._mark = self._judge(marks)

    def plain(self, cell: str) -> str:
        """With a decimal point, and no grouping or unit, if it is a number. Otherwise as it was."""
        bare = cells.unguarded(cell)
        if self.unit and (number := cells.with_unit_last(bare).strip().removesuffix(self.unit)):
            is_reading = cells.is_number(number, self.decimal) or cells.is_blank(number)
            bare = number if is_reading else bare
        if self.unit and bare.rstrip()[-1:].isalpha():
            number, unit = cells.split_unit(bare)
            number = cells.plain_number(number, self.decimal)
            return prefixes.converted(number, unit, self.unit) or bare
        return cells.plain_number(bare, self.decimal)

    def _study_unit(self, column: Any) -> None:
        filled = column.filter(pc.match_substring_regex(column, r"\d"))[:_LOOKED_AT].to_pylist()
        if filled:
            self._knows_unit = True
            units = Counter(cells.split_unit(cell)[1] for cell in filled)
            ((unit, count),) = units.most_common(1)
            usual = unit if 2 * count > len(filled) else ""
            self.unit = prefixes.shared_base(units) or usual
            if prefixes.shared_base([self.unit, self._around.wanted_unit]):
                self.unit = self._around.wanted_unit
            self.is_converted = self.unit != usual

    def _require_no_decimal_space(self, column: Any) -> None:
        """HOBOware can write one. A space between thousands is seldom the plain kind."""

        def are_spaced(part: Any) -> bool:
            return bool(pc.all(pc.match_substring_regex(part, _SPACED)).as_py())

        around = self._around
        if around.said or not are_spaced(column[:_LOOKED_AT]):
            return
        example = next((cell for cell in column[:_LOOKED_AT].to_pylist() if cell.strip()), None)
        if not example or self._marks_beside_it():
            return
        if all(map(are_spaced, around.whole())):
            raise InputError(
                f"{around.where}: the space in {quote(example)} may mark decimals or thousands;"
                " say --decimal . for thousands, or else export it with decimal points"
            )

    def _judge(self, marks: Marks) -> str | None:
        around = self._around
        if marks.either and marks.mark is None and not around.said:
            for part in around.whole():
                marks.add(part)
                if marks.mark:
                    break
        if marks.mark == "," and marks.only_pairs:
            return around.said or self._unless_pairs(marks)
        if marks.mark == "," and 2 * marks.commas < marks.cells and not around.said:
            return "." if self._has_only_points_beside_it() else ","  # they are lists, if so
        if marks.mark or not marks.either:
            return marks.mark
        return around.said or self._by_neighbours(marks.either, marks.wholes)

    def _unless_pairs(self, marks: Marks) -> str:
        """A decimal comma, unless the cells look as much like pairs, such as 120,80."""
        around = self._around
        for part in around.whole():
            marks.add(part)
            if not marks.only_pairs:
                return ","
        others = around.neighbours()
        if any(other.mark == "," and not other.only_pairs for other in others):
            return ","
        widths = {len(second) for second in marks.seconds}
        # Decimals have one width, or else no zero at the end.
        is_padded = any(len(second) > 1 and second.endswith("0") for second in marks.seconds)
        is_odd = (len(widths) > 1 and is_padded) or _lacks_small_fractions(marks)
        if not around.may_group_with_points:  # such a file seldom has decimal commas
            is_odd |= widths in ({2}, {3}) or any(other.mark == "." for other in others)
        if not is_odd:
            return ","
        raise InputError(
            f"{around.where}: its cells may be numbers with decimal commas, or pairs of numbers;"
            " give --decimal , for numbers, or --decimal . for pairs"
        )

    def _has_only_points_beside_it(self) -> bool:
        others = self._around.neighbours()
        if any(other.mark == "," or "," in other.either for other in others):
            return False
        is_sure = not self._around.may_group_with_points
        return any(other.points or (other.either and is_sure) for other in others)

    def _marks_beside_it(self) -> set[str]:
        """One odd cell in another column says nothing, but a column full of them does."""
        others = self._around.neighbours()
        return {o.mark for o in others if 4 * max(o.points, o.commas) >= o.cells and o.mark}

    def _by_neighbours(self, either: str, has_wholes: bool) -> str:
        shown = self._marks_beside_it()
        if "," not in either:
            looks_grouped = "," in shown or (has_wholes and not shown)
            if not (looks_grouped and self._around.may_group_with_points):
                return "."
            if shown == {","} and has_wholes:
                return ","
        elif len(shown) == 1:
            return shown.pop()
        name = "comma" if "," in either else "point"
        raise InputError(
            f"{self._around.where}: the {name} in {quote(either)} may mark decimals or thousands;"
            " give the decimal mark with --decimal , or --decimal ."
        )


def _lacks_small_fractions(marks: Marks) -> bool:
    """Decimals that run through several whole numbers have fractions of every size."""
    wholes = {float(first) for first in marks.firsts}
    crossings = sum(whole + 1 in wholes for whole in wholes)
    fractions = {float(f"0.{second}") for second in marks.seconds}
    if crossings < _FEWEST_CROSSINGS or max(map(len, marks.seconds)) < 2:
        return False
    chance = (1 - min(fractions)) ** len(fractions)
    return chance < _UNLIKELY


def _has_marks(column: Any) -> bool:
    text = bytes(column.buffers()[2] or b"")
    return b"." in text or b"," in text
