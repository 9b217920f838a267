from datetime import UTC
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from streamhmm.cli import options
from streamhmm.cli.options import (
    Dates,
    Decimal,
    FeaturesBy,
    Labels,
    ModelFile,
    StreamsBy,
    Time,
    Timezone,
)
from streamhmm.cli.printing import print_warnings
from streamhmm.errors import InputError


def plot(
    model: ModelFile,
    output: Annotated[
        Path, Option("--output", "-o", metavar="PICTURE", help="A .png or .svg file.")
    ],
    file: Annotated[
        Path | None,
        Argument(metavar="[FILE]", help="Readings to decode. Without them, it draws the model."),
    ] = None,
    labels: Labels = None,
    trellis: Annotated[
        bool, Option("--trellis", help="Draw the lattice of a short sequence.")
    ] = False,
    time: Time = None,
    dates: Dates = None,
    decimal: Decimal = None,
    streams_by: StreamsBy = None,
    features_by: FeaturesBy = None,
    timezone: Timezone = None,
) -> None:
    """Draw a model, or the states that it finds in a file."""
    import numpy as np

    from streamhmm.model.model import Model
    from streamhmm.model.scoring import scorer_of
    from streamhmm.plots import graph, lattice, timeline
    from streamhmm.tables.dataset import load_for
    from streamhmm.tables.files import File

    options.require_writable(output, (".png", ".svg"))
    options.require_replaceable(output, "a picture", _is_picture)
    loaded = Model.load(model)
    if file is None:
        if trellis or labels:
            raise InputError("--trellis and --labels need a FILE of readings")
        figure = graph.plot_model(loaded)
    else:
        spelling = options.spelling(time, dates, decimal, timezone, streams_by, features_by)
        readings = File(file, spelling, scorer_of(loaded).features, labels)
        if not labels:
            readings.guess_label(loaded.features)
        data = load_for(loaded, [readings])
        print_warnings(data.warnings)
        values = np.asarray(data.values, np.float64)
        if trellis:
            figure = lattice.draw(loaded, values, data.begins)
        else:
            figure = timeline.draw(
                loaded, values, data.begins, data.times, data.labels, spelling.zone or UTC
            )
    figure.savefig(output, dpi=130)
    print(f"Wrote {output}")


def _is_picture(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(4096)
    return head.startswith(b"\x89PNG") or b"<svg" in head
