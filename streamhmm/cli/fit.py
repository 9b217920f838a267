import contextlib
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from streamhmm.cli import options
from streamhmm.cli.options import Dates, Decimal, Files, Labels, Time, Timezone
from streamhmm.cli.printing import duration, print_table, print_warnings
from streamhmm.errors import InputError, quote

if TYPE_CHECKING:
    from streamhmm.learning.comparing import Candidate
    from streamhmm.learning.training import FitResult
    from streamhmm.tables.training import Training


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
    components: Annotated[
        int, Option(min=1, max=64, help="Gaussians in each state of a mixture.")
    ] = 2,
    max_iterations: Annotated[int, Option(min=1, help="Stop here, even if still improving.")] = 500,
    seed: Annotated[int, Option(min=0, help="For the random starts.")] = 0,
    time: Time = None,
    dates: Dates = None,
    decimal: Decimal = None,
    timezone: Timezone = "UTC",
) -> None:
    """Learn a model from files of readings."""
    from streamhmm.learning.fitting import Request, learn
    from streamhmm.model.model import Model
    from streamhmm.tables.files import File

    options.require_writable(output, (".toml", ".json"), files)
    spelling = options.spelling(time, dates, decimal, timezone)
    if not (labels or states or initial):
        raise InputError(
            "give --labels COLUMN if the file says what each state is, or else --states N"
        )
    request = Request(
        states=_states(states),
        initial=Model.load(initial) if initial else None,
        kind=_kinds(kind),
        features=_names(features),
        period=period,
        gap=gap,
        components=components,
        max_iterations=max_iterations,
        seed=seed,
    )
    with _progress("Fitting") as stepped:
        inputs = [File(path, spelling, request.wanted(), labels) for path in files]
        outcome = learn(inputs, request, stepped)
    result = outcome.result
    result.model.save(output)
    for name, why in outcome.training.left_out.items():
        print(f"Left out {quote(name)}: {why}.")
    if outcome.candidates:
        _print_comparison(outcome.candidates, len(result.model.states))
    _print_model(result, outcome.training)
    _print_steps(outcome.training, len(files))
    if not (labels or initial):
        print("These states describe the readings, and may not be the ones you mean. Look at them")
        print("with `streamhmm plot`. If they are not, label some rows and use --labels.")
    print_warnings(result.warnings)
    print(f"Wrote {output}")


def _states(text: str | None) -> int | range | list[str] | None:
    if not text:
        return None
    if re.fullmatch(r"-?\d+", text):
        return int(text)
    if span := re.fullmatch(r"(\d+)-(\d+)", text):
        return range(int(span[1]), int(span[2]) + 1)
    if len(_names(text)) < 2:
        raise InputError(f"--states {text} is not a number, a range like 2-8, or names like off,on")
    return _names(text)


def _kinds(text: str | None) -> str | dict[str, str] | None:
    if not text or "=" not in text:
        return text
    pairs = (item.rpartition("=") for item in _names(text))
    return {name: kind for name, _, kind in pairs}


def _names(text: str | None) -> list[str]:
    return [name.strip() for name in (text or "").split(",") if name.strip()]


@contextlib.contextmanager
def _progress(title: str) -> Iterator[Callable[[], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns = title, BarColumn(), "{task.completed} iterations", TimeElapsedColumn()
    with Progress(
        *columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
    ) as bar:
        task = bar.add_task(title, total=None)
        yield lambda: bar.advance(task)


def _print_comparison(candidates: "list[Candidate]", chosen: int) -> None:
    rows = [
        (
            c.states,
            f"{c.held_out:.4f}",
            f"{c.shortfall:.4f} ± {c.error:.4f}",
            "chosen" if c.states == chosen else "",
        )
        for c in candidates
    ]
    print_table("Held-out log-likelihood a step", ["states", "value", "behind the best", ""], rows)


def _print_steps(training: "Training", files: int) -> None:
    data = training.data
    if data.labels and (labelled := int((data.labels[0] >= 0).sum())) < len(data.begins):
        print(f"{labelled:,} of the steps have a label.")
    if training.proposal:
        print(
            "The rows are unevenly spaced, so a row is a poor step."
            f" Try --period {duration(training.proposal)}."
        )
    if not (timing := training.timing):
        return
    if (cuts := int(data.begins.sum()) - files) > 0:
        print(
            f"Streams and silences add {cuts:,} sequences."
            " If a silence means no change, give a longer --gap."
        )
    period, gap = duration(timing["period"]), duration(timing["gap"])
    print(f"A step every {period}. A gap of {gap} ends a sequence.")
    if limits := timing["stale_after"]:
        print(f"Stale after: {', '.join(f'{name} {duration(limits[name])}' for name in limits)}.")


def _print_model(result: "FitResult", training: "Training") -> None:
    from streamhmm.learning.labelled import simplest_good
    from streamhmm.model.scoring import features_of
    from streamhmm.tables.cells import plural

    model = result.model
    begins = training.data.begins
    stays = [1 / max(1 - row[n], 1e-12) for n, row in enumerate(model.transitions)]
    rows = [["share of steps", "", *(f"{share:.1%}" for share in result.shares)]]
    rows += [
        ["steps a stay", "", *(f"{stay:.4g}" if stay < 1e11 else "for ever" for stay in stays)]
    ]
    for emission in model.emissions:
        typical = [[f"{level:.4g}" for level in levels] for levels in emission.levels().T]
        if (table := emission.symbol_probabilities()) is not None:
            (feature,) = features_of([emission])
            typical = [[f"{feature.decoded(row.argmax())} {row.max():.0%}" for row in table]]
        rows += [
            [name, emission.kind, *levels]
            for name, levels in zip(emission.features, typical, strict=True)
        ]
    title = f"{len(begins):,} steps in {plural(int(begins.sum()), 'sequence')}"
    print_table(title, ["", "family", *model.states], rows)
    print()
    if tried := result.structures:
        scores = ", ".join(f"{name} {accuracy:.1%}" for name, accuracy in tried.items())
        print(f"Covariance: {simplest_good(tried)}, by held-out accuracy ({scores}).")
    ending = "Converged" if result.converged else "Stopped, not converged,"
    print(
        f"{ending} after {result.iterations} iterations."
        f" Log-likelihood {result.log_likelihood:.3f}."
    )
