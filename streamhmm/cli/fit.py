import contextlib
import itertools
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from time import monotonic
from typing import Annotated

from typer import Option

from streamhmm.cli import options
from streamhmm.cli.options import (
    Dates,
    Decimal,
    FeaturesBy,
    Files,
    Labels,
    StreamsBy,
    Time,
    Timezone,
)
from streamhmm.errors import InputError

_SECONDS_BETWEEN_LINES = 5


def fit(
    files: Files,
    output: Annotated[
        Path, Option("--output", "-o", metavar="MODEL", help="The model to write, .toml or .json.")
    ],
    labels: Labels = None,
    states: Annotated[
        str | None,
        Option(
            metavar="N", help="A number, a range to compare such as 2-8, or names from low to high."
        ),
    ] = None,
    features: Annotated[
        str | None,
        Option(metavar="A,B", help="The columns to use. By default, all that hold readings."),
    ] = None,
    period: Annotated[
        str | None,
        Option(metavar="5s", help="Step at this pace, holding each feature's latest value."),
    ] = None,
    gap: Annotated[
        str | None,
        Option(
            metavar="1h",
            help="Hold values through a silence this long. By default, from the files.",
        ),
    ] = None,
    kind: Annotated[
        str | None,
        Option(
            help="gaussian, student_t, poisson, mixture or categorical; or A=poisson,B=gaussian."
        ),
    ] = None,
    initial: Annotated[
        Path | None, Option(metavar="MODEL", help="Learn onward from this model.")
    ] = None,
    classifier: Annotated[
        bool | None,
        Option(help="With labels, use trees on running statistics. By default, where they win."),
    ] = None,
    cycles: Annotated[
        bool, Option("--cycles", help="Find a machine's cycles, and learn to call their ends.")
    ] = False,
    above: Annotated[
        float | None, Option(metavar="LEVEL", help="A cycle is activity above this level.")
    ] = None,
    pause: Annotated[
        str | None, Option(metavar="DURATION", help="The longest quiet within a cycle.")
    ] = None,
    components: Annotated[
        int, Option(min=1, max=64, help="Gaussians in each state of a mixture.")
    ] = 2,
    max_iterations: Annotated[int, Option(min=1, help="Stop here, even if still improving.")] = 500,
    seed: Annotated[int, Option(min=0, help="For the random starts.")] = 0,
    time: Time = None,
    dates: Dates = None,
    decimal: Decimal = None,
    streams_by: StreamsBy = None,
    features_by: FeaturesBy = None,
    timezone: Timezone = None,
) -> None:
    """Learn a model from files of readings."""
    from streamhmm.cli.fit_report import print_outcome
    from streamhmm.learning.fitting import Request, learn
    from streamhmm.model.model import Model
    from streamhmm.tables.files import File

    options.require_writable(output, (".toml", ".json"))
    options.require_replaceable(output, "a model", _is_model)
    spelling = options.spelling(time, dates, decimal, timezone, streams_by, features_by)
    if not (labels or states or initial or cycles):
        raise InputError(
            "give --labels COLUMN if the file says what each state is, --cycles for a machine"
            " that runs and stops, or else --states N"
        )
    request = Request(
        states=_states(states),
        initial=Model.load(initial) if initial else None,
        kind=_kinds(kind),
        features=options.names_in(features),
        period=period,
        gap=gap,
        components=components,
        max_iterations=max_iterations,
        seed=seed,
        classifier=classifier,
        cycles=cycles,
        above=above,
        pause=pause,
    )
    with _progress("Fitting") as stepped:
        inputs = [File(path, spelling, request.wanted(), labels) for path in files]
        outcome = learn(inputs, request, stepped)
    outcome.result.model.save(output)
    print_outcome(outcome, len(files), are_found=not (labels or initial or cycles))
    print(f"Wrote {output}")


def _states(text: str | None) -> int | range | list[str] | None:
    if not text:
        return None
    if re.fullmatch(r"-?\d+", text):
        return int(text)
    if span := re.fullmatch(r"(\d+)-(\d+)", text):
        return range(int(span[1]), int(span[2]) + 1)
    if len(options.names_in(text)) < 2:
        raise InputError(f"--states {text} is not a number, a range like 2-8, or names like off,on")
    return options.names_in(text)


def _kinds(text: str | None) -> str | dict[str, str] | None:
    if not text or "=" not in text:
        return text
    pairs = (item.rpartition("=") for item in options.names_in(text))
    return {name: kind for name, _, kind in pairs}


@contextlib.contextmanager
def _progress(title: str) -> Iterator[Callable[[], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    if not sys.stderr.isatty():
        yield _progress_in_lines(title)
        return
    columns = title, BarColumn(), "{task.completed} rounds", TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(title, total=None)
        yield lambda: bar.advance(task)


def _progress_in_lines(title: str) -> Callable[[], None]:
    """For a log: a line every few seconds."""
    rounds = itertools.count(1)
    began = said = monotonic()

    def stepped() -> None:
        nonlocal said
        done = next(rounds)
        if monotonic() - said >= _SECONDS_BETWEEN_LINES:
            said = monotonic()
            print(f"{title}: round {done} after {said - began:.0f} s", file=sys.stderr, flush=True)

    return stepped


def _is_model(path: Path) -> bool:
    """It need not be a valid one."""
    from streamhmm.model import documents

    try:
        keys = documents.read(path)
    except InputError:
        return False
    return "states" in keys and "emissions" in keys
