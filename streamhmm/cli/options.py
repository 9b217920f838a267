"""Arguments that several commands share."""

import csv
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from streamhmm.errors import InputError, listing, quote

if TYPE_CHECKING:
    from streamhmm.model.observations import Feature
    from streamhmm.streams.config import Config, DecoderConfig
    from streamhmm.tables.request import ReadOptions


class DateOrder(StrEnum):
    """Whether a date has its day, its month or its year first."""

    DMY = "dmy"
    MDY = "mdy"
    YMD = "ymd"


ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A model, in .toml or .json.")]
ConfigFile = Annotated[Path, Argument(metavar="CONFIG", help="The service's config.")]
Files = Annotated[
    list[Path],
    Argument(metavar="FILE...", help="CSV, JSON, a log of MQTT messages, .xlsx or Parquet."),
]
Labels = Annotated[
    str | None, Option(metavar="COLUMN", help="The column that holds each row's true state.")
]
DecoderName = Annotated[
    str | None,
    Option("--decoder", metavar="NAME", help="Which decoder, if the config has several."),
]
Time = Annotated[
    str | None,
    Option(
        metavar="COLUMN",
        help="The time column, several as in DATE,TIME, or none. By default, it is found.",
    ),
]
Dates = Annotated[
    DateOrder | None, Option(help="Whether 01/02/26 has the day, month or year first.")
]
Decimal = Annotated[
    str | None, Option(metavar="MARK", help="The decimal mark, where 1,234 could mean either.")
]
Timezone = Annotated[
    str | None,
    Option(metavar="ZONE", help="The zone of times that name none, as Europe/Oslo. Default: UTC."),
]
StreamsBy = Annotated[
    str | None,
    Option(metavar="COLUMN", help="The column that says which device a row is from, or none."),
]
FeaturesBy = Annotated[
    str | None, Option(metavar="COLUMN", help="The column that says which sensor a row is from.")
]


def names_in(text: str | None) -> list[str]:
    """As in a CSV file, a name that has a comma stands between quotes."""
    names = next(csv.reader([(text or "").replace("\n", " ")], skipinitialspace=True), [])
    return [name.strip() for name in names if name.strip()]


def spelling(
    time: str | None,
    dates: DateOrder | None,
    decimal: str | None,
    timezone: str | None,
    streams_by: str | None,
    features_by: str | None,
) -> "ReadOptions":
    from streamhmm.readings.times import zone_named
    from streamhmm.tables.request import ReadOptions

    if decimal not in (None, ".", ","):
        raise InputError(f'--decimal is "." or ",", not {quote(decimal)}')
    order = None if dates is None else dates.value
    series = names_in(streams_by), names_in(features_by)
    zone = None if timezone is None else zone_named(timezone)
    return ReadOptions(time, order, decimal, zone, *series)  # type: ignore[arg-type]


def chosen_decoder(config: "Config", name: str | None) -> "DecoderConfig":
    matching = [decoder for decoder in config.decoders if name in (None, decoder.name)]
    if len(matching) != 1:
        raise InputError(
            f"choose one decoder with --decoder: {listing(d.name for d in config.decoders)}"
        )
    return matching[0]


def features_if_fitted(decoder: "DecoderConfig") -> list["Feature"] | None:
    """None until the decoder's model exists."""
    from streamhmm.model.model import Model
    from streamhmm.model.scoring import scorer_of

    if decoder.model and decoder.model.exists():
        return scorer_of(Model.load(decoder.model)).features
    return None


def require_writable(output: Path, suffixes: tuple[str, ...]) -> None:
    """Before the work, not after it."""
    if output.suffix.lower() not in suffixes:
        raise InputError(f"{output}: the name must end in {' or '.join(suffixes)}")
    if not output.parent.is_dir():
        raise InputError(f"{output}: there is no folder {output.parent}")


def require_replaceable(output: Path, kind: str, is_that_kind: Callable[[Path], bool]) -> None:
    """A command overwrites only the kind of file that it writes."""
    if output.exists() and output.stat().st_size and not is_that_kind(output):
        raise InputError(f"{output}: exists and is not {kind}, so it is kept; name another file")
