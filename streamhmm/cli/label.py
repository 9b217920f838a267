from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from streamhmm.cli import options
from streamhmm.cli.options import Dates, Decimal, FeaturesBy, Labels, StreamsBy, Time, Timezone
from streamhmm.cli.printing import print_warnings


def label(
    file: Annotated[Path, Argument(metavar="FILE", help="The readings to label.")],
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="The labelled copy to write, a .csv.")
    ],
    model: Annotated[
        Path | None,
        Option("--model", metavar="MODEL", help="Show this model's states, to correct them."),
    ] = None,
    labels: Labels = None,
    port: Annotated[int, Option(min=0, max=65535, help="On loopback. By default, a free one.")] = 0,
    time: Time = None,
    dates: Dates = None,
    decimal: Decimal = None,
    streams_by: StreamsBy = None,
    features_by: FeaturesBy = None,
    timezone: Timezone = None,
) -> None:
    """Label a file's readings in the browser."""
    import asyncio
    import signal
    import sys
    import threading
    import webbrowser

    from streamhmm.model.model import Model
    from streamhmm.tools.labelling import Labelling
    from streamhmm.tools.labelling_site import serving
    from streamhmm.web.labelled import label_column

    options.require_writable(output, (".csv",))
    spelling = options.spelling(time, dates, decimal, timezone, streams_by, features_by)
    work = Labelling(file, spelling, Model.load(model) if model else None, labels, output)
    print_warnings(work.warnings)

    async def serve() -> None:
        stopping = asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, stopping.set)
        async with serving(work, port) as url:
            print(
                f"Label at {url} and stop with Ctrl-C. Each change is saved to {output}", flush=True
            )
            if sys.stdout.isatty():
                threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
            await stopping.wait()

    asyncio.run(serve())
    if output.exists():
        print(f"Next: streamhmm fit {output} --labels {label_column(work.features)} -o MODEL")
