from pathlib import Path
from typing import Annotated

from typer import Option

from streamhmm.cli.options import (
    ConfigFile,
    DecoderName,
    chosen_decoder,
    features_if_fitted,
    require_writable,
)


def record(
    config: ConfigFile,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="A new .csv or .jsonl file.")
    ],
    decoder: DecoderName = None,
    count: Annotated[
        int | None, Option(min=1, help="Stop after this many readings. By default, on Ctrl-C.")
    ] = None,
) -> None:
    """Write a decoder's input to a file that `fit` reads. It needs no model."""
    import asyncio
    import signal

    from streamhmm.streams.config import Config
    from streamhmm.tables.recording import Recording
    from streamhmm.tools.record import Recorder

    loaded = Config.load(config)
    require_writable(output, (".csv", ".jsonl"), [])
    chosen = chosen_decoder(loaded, decoder)
    features = features_if_fitted(chosen)
    recorder = Recorder(chosen, [f.name for f in features] if features else None, Recording(output))

    async def until_stopped() -> None:
        work = asyncio.create_task(recorder.run(loaded.broker, count))
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, work.cancel)
        await asyncio.wait([work])
        if not work.cancelled():
            work.result()

    asyncio.run(until_stopped())
    print(f"Wrote {recorder.count:,} readings to {output}")
