import contextlib
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from streamhmm.cli import options
from streamhmm.cli.options import Dates, Decimal, Files, Labels, Time, Timezone
from streamhmm.cli.printing import duration, print_table
from streamhmm.errors import InputError, quote

if TYPE_CHECKING:
    from streamhmm.learning.training import FitResult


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
    from streamhmm.learning import comparing
    from streamhmm.learning import training as fitting
    from streamhmm.learning.choose_families import pose
    from streamhmm.model.model import Model
    from streamhmm.tables.dataset import load_for
    from streamhmm.tables.table import loose
    from streamhmm.tables.training import load_training

    options.require_writable(output, (".toml", ".json"), files)
    spelling = options.spelling(time, dates, decimal, timezone)
    if initial and (states or features or period or gap or kind):
        raise InputError(
            "--initial settles the states, features, period and kinds; leave those out"
        )
    if not (labels or states or initial):
        raise InputError(
            "give --labels COLUMN if the file says what each state is, or else --states N"
        )
    start, timing = Model.load(initial) if initial else None, {}
    if start:
        data = load_for(start, files, spelling, labels)
        problem = fitting.from_initial(start, data.values, data.begins)
    else:
        training = load_training(files, spelling, _names(features), labels, period, gap)
        data, timing = training.data, training.timing
        for name, why in training.left_out.items():
            print(f"Left out {quote(name)}: {why}.")
        if training.proposal:
            print(
                f"The rows are unevenly spaced, so a row is a poor step."
                f" Try --period {duration(training.proposal)}."
            )
        kinds = (
            dict(item.rpartition("=")[::2] for item in _names(kind))
            if kind and "=" in kind
            else kind
        )
        if isinstance(kinds, dict):
            spelled = {loose(feature.name): feature.name for feature in training.features}
            kinds = {spelled.get(loose(name), name): family for name, family in kinds.items()}
        problem = pose(training.features, data.values, data.begins, kinds, components)
    wanted: int | list[str] | None = (
        int(states) if states and re.fullmatch(r"-?\d+", states) else _names(states) or None
    )
    if span := re.fullmatch(r"(\d+)-(\d+)", states or ""):
        if labels:
            raise InputError("the labels settle the number of states; leave --states out")
        with _progress("Comparing") as stepped:
            candidates = comparing.compare(
                problem, range(int(span[1]), int(span[2]) + 1), max_iterations, seed, stepped
            )
        wanted = comparing.simplest_good(candidates)
        rows = [
            (
                c.states,
                f"{c.held_out:.4f}",
                f"{c.shortfall:.4f} ± {c.error:.4f}",
                "chosen" * (c.states == wanted),
            )
            for c in candidates
        ]
        print_table(
            "Held-out log-likelihood a step", ["states", "value", "behind the best", ""], rows
        )
    elif isinstance(wanted, list) and len(wanted) < 2:
        raise InputError(
            f"--states {states} is not a number, a range like 2-8, or names like off,on"
        )
    with _progress("Fitting") as stepped:
        known = None if data.labels is None else (data.labels, data.label_names)
        result = fitting.solve(problem, wanted, known, start, max_iterations, seed, stepped)
    model = Model.build(**dict(result.model) | timing)
    model.save(output)
    _report(result, len(data.begins), int(data.begins.sum()))
    if data.labels is not None and (labelled := int((data.labels >= 0).sum())) < len(data.labels):
        print(f"{labelled:,} of the steps have a label.")
    if timing and (cuts := int(data.begins.sum()) - len(files)) > 0:
        print(
            f"Streams and silences add {cuts:,} sequences."
            f" If a silence means no change, give a longer --gap."
        )
    if timing:
        stale = ", ".join(
            f"{name} {duration(limit)}" for name, limit in timing["stale_after"].items()
        )
        print(
            f"A step every {duration(timing['period'])}."
            f" A gap of {duration(timing['gap'])} ends a sequence. Stale after: {stale}."
        )
    if not (labels or initial):
        print("These states describe the readings, and may not be the ones you mean. Look at them")
        print("with `streamhmm plot`. If they are not, label some rows and use --labels.")
    for warning in result.warnings:
        print(f"warning: {warning}", file=sys.stderr)
    print(f"Wrote {output}")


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


def _report(result: "FitResult", steps: int, sequences: int) -> None:
    from streamhmm.learning.labelled import simplest_good

    model, rows = result.model, []
    stays = [1 / max(1 - row[n], 1e-12) for n, row in enumerate(model.transitions)]
    rows += [["share of steps", "", *(f"{share:.1%}" for share in result.shares)]]
    rows += [
        ["steps a stay", "", *(f"{stay:.4g}" if stay < 1e11 else "for ever" for stay in stays)]
    ]
    for emission in model.emissions:
        typical = [[f"{level:.4g}" for level in levels] for levels in emission.levels().T]
        if emission.kind == "categorical":
            typical = [
                [
                    f"{emission.symbols[row.index(max(row))]} {max(row):.0%}"
                    for row in emission.probabilities
                ]
            ]
        rows += [
            [name, emission.kind, *levels]
            for name, levels in zip(emission.features, typical, strict=True)
        ]
    print_table(
        f"{steps:,} steps in {sequences:,} sequence{'s' * (sequences > 1)}",
        ["", "family", *model.states],
        rows,
    )
    print()
    if tried := result.structures:
        scores = ", ".join(f"{name} {accuracy:.1%}" for name, accuracy in tried.items())
        print(f"Covariance: {simplest_good(tried)}, by held-out accuracy ({scores}).")
    ending = "Converged" if result.converged else "Stopped, not converged,"
    print(
        f"{ending} after {result.iterations} iterations."
        f" Log-likelihood {result.log_likelihood:.3f}."
    )
