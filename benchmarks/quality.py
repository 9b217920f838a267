"""How right the states are on public recordings, with default settings.

Each model is fitted on its `train` file and judged on its `test` file.
"""

import time
import warnings

import numpy as np

from streamhmm import evaluate, filtered, fit
from streamhmm.inference.trellis import engine_of
from streamhmm.learning import cycles, metrics
from streamhmm.learning.cycle_ends import judge_ends
from streamhmm.learning.evaluation import memoryless
from streamhmm.model.stays import likely_length
from tests.support.recordings import split, steps_of


def labelled(name):
    train, test, labels = split(name)
    began = time.perf_counter()
    model = fit(train, labels=labels).model
    took = time.perf_counter() - began
    report = evaluate(model, test, labels)
    plain = evaluate(fit(train, labels=labels, classifier=False).model, test, labels)
    trees = model if model.classifier else fit(train, labels=labels, classifier=True).model
    alone = evaluate(trees, test, labels)["baseline"]
    data, truth, lengths = steps_of(model, test, labels)
    error = metrics.calibration_error(filtered(model, data.values, lengths), truth)
    cells = [
        f"{100 * each['macro_f1']:.1f}, {each['flips']} flips" for each in (report, alone, plain)
    ]
    print(
        f"| {name} | {'classifier' if model.classifier else 'emissions'} | {' | '.join(cells)}"
        f" | {report['label_flips']} | {report['accuracy']:.1%}"
        f" | {100 * error:.1f} | {took:.0f} s |",
        flush=True,
    )


def expected_end_error(model, truth, begins):
    """In minutes, over every step of the true cycles at which there is an expectation."""
    lengths, errors = sorted(model.stays["running"]), []
    for start, end in zip(*metrics.stays(truth, begins), strict=True):
        for so_far in range(end - start) if truth[start] == cycles.RUNNING else ():
            if (likely := likely_length(lengths, so_far * model.period)) is not None:
                errors.append(abs(likely - (end - start) * model.period))
    return np.mean(errors) / 60


def machine(name, pause):
    train, test, labels = split(f"cycles/{name}")

    def row(way, missed, false, delay):
        print(f"| {name}, {total} cycles | {way} | {missed} | {false} | {delay / 60:.1f} min |")

    for way, told in (
        ("`fit --cycles`", {}),
        (f"with `--above 8 --pause {pause}min`", {"above": 8, "pause": 60 * pause}),
    ):
        model = fit(train, cycles=True, **told).model
        ends = evaluate(model, test, labels)["changes"]["idle"]
        total = ends["entries"]
        row(way, ends["missed"], ends["false"], ends["median_delay_seconds"])
    data, truth, _ = steps_of(model, test, labels)
    tables = engine_of(model).evidence().tables(data.values, 0, data.begins)
    paths = {"the trees alone": memoryless(tables, np.ones(2), model)}
    for minutes in (3, pause):
        wait = round(60 * minutes / model.period)
        paths[f"under 8 W for {minutes} min"] = cycles.by_rule(
            data.values[:, 0], data.begins, 8, wait
        )
    for way, path in paths.items():
        ends = judge_ends(truth, path, data.begins, np.arange(len(path)), model.period)
        row(way, ends.missed, ends.false, ends.delay)
    return expected_end_error(model, truth, data.begins)


def quality():
    warnings.simplefilter("ignore", UserWarning)
    print(
        "\n### Labelled recordings: macro-F1\n\n| Set | Kept | streamhmm | The trees alone"
        " | Emissions alone | True flips | Accuracy | Calibration error | Fitting |\n"
        "|---|---|--:|--:|--:|--:|--:|--:|--:|"
    )
    for name in ("activity", "engines", "occupancy", "room"):
        labelled(name)
    print("\n### Calling the end of a cycle\n\n| Set | By | Missed | False | Median delay |")
    print("|---|---|--:|--:|--:|")
    errors = {name: machine(name, pause) for name, pause in (("washer", 10), ("dishwasher", 35))}
    for name, error in errors.items():
        print(f"\n`expected_end` on the {name} is off by {error:.1f} minutes on average.")
