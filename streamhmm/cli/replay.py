from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from streamhmm.cli import options
from streamhmm.cli.options import (
    ConfigFile,
    Dates,
    Decimal,
    DecoderName,
    FeaturesBy,
    StreamsBy,
    Time,
)
from streamhmm.errors import InputError


def replay(
    config: ConfigFile,
    file: Annotated[Path, Argument(metavar="FILE", help="The readings to publish.")],
    broker: Annotated[
        str, Option(metavar="URL", help="Where to publish. The config's broker is never assumed.")
    ],
    speed: Annotated[
        float, Option(help="Times real speed; inf for as fast as the broker takes them.")
    ] = 1.0,
    decoder: DecoderName = None,
    stream: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Replay into this very stream, even if it is live."),
    ] = None,
    time: Time = None,
    dates: Dates = None,
    decimal: Decimal = None,
    streams_by: StreamsBy = None,
    features_by: FeaturesBy = None,
    timezone: Annotated[
        str | None,
        Option(metavar="ZONE", help="The zone of times that name none. By default, the decoder's."),
    ] = None,
) -> None:
    """Publish a file as a decoder's devices would."""
    import asyncio
    import contextlib

    from pydantic import ValidationError

    from streamhmm.model.documents import describe
    from streamhmm.mqtt.connection import connect
    from streamhmm.mqtt.link import Lost
    from streamhmm.mqtt.sending import publish
    from streamhmm.streams.config import Broker, Config
    from streamhmm.tables.table import Table
    from streamhmm.tools.replay import replayed, unless_live

    if not speed > 0:
        raise InputError("--speed must be above 0; use inf for no waiting")
    loaded = Config.load(config)
    chosen = options.chosen_decoder(loaded, decoder)
    try:
        target = Broker(url=broker)
    except ValidationError as error:
        raise InputError(f"--broker: {describe(error)}") from None
    foreign = broker not in (loaded.broker.url, loaded.broker.address)
    target = target if foreign else loaded.broker
    features = options.features_if_fitted(chosen) or []
    table = Table(
        file,
        options.spelling(
            time, dates, decimal, timezone or chosen.timezone, streams_by, features_by
        ),
        features,
    )

    own = stream or []
    if len(own) > 1 and table.stream_column is None:
        raise InputError(f"{file}: has only one stream, so give one --stream at most")
    messages = replayed(chosen, [f.name for f in features], table, speed, own)
    is_safe = bool(chosen.key_names()) or chosen.name in own

    async def send() -> int:
        guard = contextlib.nullcontext() if is_safe else unless_live(chosen, target, foreign)
        async with guard, connect(target, foreign=foreign) as link:
            link.mark_as_replay(speed)
            return await publish(link, messages)

    try:
        print(f"Published {asyncio.run(send()):,} messages to {target.address}")
    except Lost as error:
        raise InputError(f"{target.address}: {error}") from None
