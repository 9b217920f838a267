"""What the `fit` command prints."""

from collections.abc import Sequence

from streamhmm.cli.printing import duration, print_table, print_warnings
from streamhmm.errors import quote
from streamhmm.learning.comparing import Candidate
from streamhmm.learning.cycle_ends import Comparison
from streamhmm.learning.cycles import Cycles
from streamhmm.learning.fitting import Outcome
from streamhmm.learning.labelled import simplest_good
from streamhmm.learning.training import FitResult
from streamhmm.model.scoring import features_of
from streamhmm.readings.times import LONGEST_ELAPSED, SECOND, write_time
from streamhmm.tables.cells import plural
from streamhmm.tables.training import Training

_MOST_CYCLES = 50  # that are listed


def print_outcome(outcome: Outcome, files: int, are_found: bool) -> None:
    result = outcome.result
    for name, why in outcome.training.left_out.items():
        print(f"Left out {quote(name)}: {why}.")
    if outcome.candidates:
        _print_comparison(outcome.candidates, len(result.model.states))
    _print_model(result, outcome.training)
    _print_steps(outcome.training, files)
    if outcome.cycles:
        _print_cycles(outcome.cycles, outcome.training)
    if outcome.cycles and outcome.comparison:
        _print_ends(outcome.comparison, outcome.cycles.level)
    if are_found:
        print("These states describe the readings, and may not be the ones you mean. Look at them")
        print("with `streamhmm plot`. If they are not, label some rows and use --labels.")
    print_warnings(result.warnings)


def _moment(time: int) -> str:
    return f"{time / SECOND:,.0f} s" if abs(time) < LONGEST_ELAPSED else write_time(time)


def _print_cycles(cycles: Cycles, training: Training) -> None:
    times, period = training.data.times, training.timing["period"]
    assert times is not None
    rows = [
        (_moment(int(times[start])), duration((end - start) * period))
        for start, end in zip(cycles.starts, cycles.ends, strict=True)
    ]
    title = (
        f"{plural(len(rows), 'cycle')}: {quote(training.features[0].name)} above {cycles.level:g},"
        f" across pauses of up to {duration(cycles.pause * period)}"
    )
    print_table(title, ["began", "lasted"], rows[:_MOST_CYCLES])
    if len(rows) > _MOST_CYCLES:
        print(f"  and {len(rows) - _MOST_CYCLES} more")
    print("\nIf those are not the cycles that ran, give --above or --pause.")


def _print_ends(comparison: Comparison, level: float) -> None:
    ways = {"the model, on held-out cycles": comparison.model} if comparison.model else {}
    for wait, ends in comparison.rules.items():
        ways[f"at most {level:g} for {duration(wait)}"] = ends
    rows = [
        (way, ends.missed, ends.false, "" if ends.delay is None else duration(ends.delay))
        for way, ends in ways.items()
    ]
    print_table("Calling the end", ["", "missed", "false", "median delay"], rows)
    print()


def _print_comparison(candidates: Sequence[Candidate], chosen: int) -> None:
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


def _print_steps(training: Training, files: int) -> None:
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


def _print_model(result: FitResult, training: Training) -> None:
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
        print(f"Emissions: {simplest_good(tried)}, by held-out accuracy ({scores}).")
    if result.held_out:
        scores = ", ".join(f"{name} {100 * score:.1f}" for name, score in result.held_out.items())
        kept = "with a classifier" if model.classifier else "by the emissions alone"
        print(f"States are decoded {kept}. Held-out macro-F1: {scores}.")
    elif model.classifier:
        print("States are decoded with a classifier.")
    ending = "Converged" if result.converged else "Stopped, not converged,"
    print(
        f"{ending} after {result.iterations} iterations."
        f" Log-likelihood {result.log_likelihood:.3f}."
    )
