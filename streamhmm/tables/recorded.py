"""What learning, evaluation and plots ask of a file or a data frame that is held in memory."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence

from streamhmm.model.observations import Feature
from streamhmm.tables.rehearsal import OpenKeys
from streamhmm.tables.steps import Rows


class Recorded(ABC):
    """Readings in named columns, perhaps with times, streams and labels."""

    name: str
    label: str | None  # the name of its labels
    has_times: bool
    is_exact = False  # its values are Python's, so "ON" is not "on" and "unknown" is a word
    is_array = False  # every column is a feature
    is_long = False  # it has a row for each reading of each sensor
    is_messages = False  # a row that names no feature is no step
    is_printed = False  # its names came over a line that may lose bytes

    @abstractmethod
    def candidates(self) -> list[str]:
        """The columns that may hold readings: not the times, the streams or the labels."""

    @abstractmethod
    def left_out(self) -> dict[str, str]:
        """Why each other column is not used, unless it gives the times, streams or labels."""

    @abstractmethod
    def open_keys(self) -> OpenKeys:
        """The columns that a model could show to tell devices apart."""

    @abstractmethod
    def spelled(self, name: str) -> str:
        """Its own name for a column. Raises InputError if it has none."""

    @abstractmethod
    def tally(self, name: str) -> tuple[int, int]:
        """How many of a column's values are numbers, and how many are text."""

    def unit(self, name: str) -> str:
        """That of a column's numbers, if it says, once `tally` has seen them."""
        return ""

    @abstractmethod
    def words(self, name: str) -> Counter[str]:
        """How often each value occurs in a column, taken as text."""

    @abstractmethod
    def labels(self) -> Counter[str]:
        """How often each label occurs."""

    @abstractmethod
    def rows(
        self, features: Sequence[Feature], label: Feature | None, timed: bool
    ) -> tuple[list[list[Rows]], list[str]]:
        """The rows of each separate recording in it, and warnings.

        Any label is a row's last value. `timed` sorts the rows by time.
        """
