from pathlib import Path
from typing import Annotated

from typer import Option

from streamhmm.cli.options import (
    ConfigFile,
    DecoderName,
    chosen_decoder,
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

    from streamhmm.model.model import Model
    from streamhmm.streams.config import Config
    from streamhmm.tables.recording import Recording
    from streamhmm.tools.record import Recorder, Transcriber

    loaded = Config.load(config)
    require_writable(output, (".csv", ".jsonl"))
    chosen = chosen_decoder(loaded, decoder)
    model = Model.load(chosen.model) if chosen.model and chosen.model.exists() else None
    recorder = Recorder(Transcriber(chosen, model), Recording(output))

    async def until_stopped() -> None:
        work = asyncio.create_task(recorder.run(loaded.broker, count))
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, work.cancel)
        await asyncio.wait([work])
        if not work.cancelled():
            work.result()

    asyncio.run(until_stopped())
    print(f"Wrote {recorder.count:,} readings to {output}")
