from typing import Annotated, Any

from typer import Option

from streamhmm.cli.options import (
    Dates,
    Decimal,
    FeaturesBy,
    Files,
    Labels,
    ModelFile,
    StreamsBy,
    Time,
    Timezone,
    spelling,
)
from streamhmm.cli.printing import duration, print_table, print_warnings
from streamhmm.errors import listing


def evaluate(
    model: ModelFile,
    files: Files,
    labels: Labels = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
    time: Time = None,
    dates: Dates = None,
    decimal: Decimal = None,
    streams_by: StreamsBy = None,
    features_by: FeaturesBy = None,
    timezone: Timezone = None,
) -> None:
    """Show how well a model fits files, and what each max_lag would cost."""
    from pydantic_core import to_json

    from streamhmm.learning.evaluation import judge
    from streamhmm.model.model import Model
    from streamhmm.model.scoring import scorer_of
    from streamhmm.tables.dataset import load_for
    from streamhmm.tables.files import File

    loaded = Model.load(model)
    options = spelling(time, dates, decimal, timezone, streams_by, features_by)
    features = scorer_of(loaded).features
    data = load_for(loaded, [File(path, options, features, labels) for path in files])
    print_warnings(data.warnings)
    report = judge(loaded, data)
    if as_json:
        print(to_json(report, indent=2, inf_nan_mode="null").decode())
    else:
        _print(report)


def _print(report: dict[str, Any]) -> None:
    total, steps = report["log_likelihood"], report["steps"]
    print(
        f"{steps:,} steps, {report['flips']:,} flips."
        f" Log-likelihood {total:.3f}, or {total / steps:.4f} a step."
    )
    print_table(
        "Time in each state",
        ["state", "share"],
        [(s, f"{x:.1%}") for s, x in report["time_in_state"].items()],
    )
    lags = [
        (r["max_lag"], f"{r['mean_delay']:.2f}", f"{r['disagreement']:.2%}", r["flips"])
        for r in report["lags"]
    ]
    print_table(
        "Live, against the offline path",
        ["max_lag", "mean delay in steps", "disagreement", "flips"],
        lags,
    )
    if "accuracy" not in report:
        return
    ways = {"model": report, "memoryless": report["baseline"]}
    rows = [
        (name, f"{way['accuracy']:.2%}", f"{100 * way['macro_f1']:.1f}", way["flips"])
        for name, way in ways.items()
    ]
    rows.append(("the commonest label", f"{report['majority']:.2%}", "", 0))
    print_table(
        f"Against the labels of {report['labelled_steps']:,} steps",
        ["", "accuracy", "macro-F1", "flips"],
        [*rows, ("labels", "", "", report["label_flips"])],
    )
    print_table(
        "Each state, and its entries live",
        ["state", "recall", "entries", "missed", "false", "median delay"],
        [_state_row(state, report) for state in report["changes"]],
    )
    counts = [(label, *row.values()) for label, row in report["confusion"].items()]
    print_table("Steps by label and decoded state", ["label", *report["time_in_state"]], counts)
    if strange := [label for label, state in report["labels"].items() if state is None]:
        print(f"\nThe model has no state for {listing(strange)}, so those steps count as wrong.")
    if report["labels_matched_by"] == "agreement":
        pairs = ", ".join(
            f"{label} = {state or 'no state'}" for label, state in report["labels"].items()
        )
        print(f"\nNo label is a state's name, so they were paired to agree the most: {pairs}.")


def _state_row(state: str, report: dict[str, Any]) -> list[object]:
    recall, changes = report["recall"][state], report["changes"][state]
    delay = ""
    if changes["median_delay_seconds"] is not None:
        delay = duration(changes["median_delay_seconds"])
    elif changes["median_delay"] is not None:
        delay = f"{changes['median_delay']:g} step{'' if changes['median_delay'] == 1 else 's'}"
    counts = [changes[key] for key in ("entries", "missed", "false")]
    return [state, "" if recall is None else f"{recall:.1%}", *counts, delay]
