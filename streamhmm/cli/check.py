from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from streamhmm.cli.printing import duration
from streamhmm.errors import InputError, listing, quote

if TYPE_CHECKING:
    from streamhmm.model.model import Model
    from streamhmm.readings.reading import Reading
    from streamhmm.streams.plan import Plan


def check(
    file: Annotated[Path, Argument(metavar="CONFIG|MODEL", help="The file to check.")],
    topic: Annotated[
        str | None, Option(help="With --payload, show what a config makes of a message.")
    ] = None,
    payload: Annotated[str | None, Option(help="The sample message's payload.")] = None,
) -> None:
    """Check a config or a model, without connecting to anything."""
    from streamhmm.model import documents
    from streamhmm.model.model import Model
    from streamhmm.streams.config import Config
    from streamhmm.streams.plan import plans_for

    keys = documents.read(file).keys()
    is_model = len(keys & Model.model_fields.keys()) > len(keys & Config.model_fields.keys())
    if (topic is None) != (payload is None) or (is_model and topic):
        raise InputError("--topic and --payload go together, and with a config")
    if is_model:
        print(f"{file}: ok\n{_summary(Model.load(file))}")
        return
    from streamhmm.mqtt.credentials import settings_for

    config = Config.load(file)
    plans = plans_for(config)
    settings_for(config.broker)
    if config.web:
        from streamhmm.web.server import token_for

        token_for(config.web)
    print(f"{file}: ok\n  broker {config.broker.address}\n  state folder {config.state_dir}")
    for plan in plans:
        print(
            f"decoder {quote(plan.name)}: {listing(s.pattern.text for s in plan.sources)}"
            f" -> {quote(plan.config.output)}"
        )
        print(_summary(plan.model))
    if topic is not None and payload is not None:
        _try_message(plans, topic, payload)


def _summary(model: "Model") -> str:
    lines = [
        f"states: {listing(model.states)}",
        *(f"{e.kind}: {listing(e.features)}" for e in model.emissions),
    ]
    lines.append(
        f"a step every {duration(model.period)}"
        if model.period
        else "a step for each message or row"
    )
    return "\n".join(f"  {line}" for line in lines)


def _try_message(plans: list["Plan"], topic: str, payload: str) -> None:
    import os
    import time

    from streamhmm.readings.outcomes import Outcomes, Refusal
    from streamhmm.readings.reading import Envelope
    from streamhmm.readings.routing import Router

    out = Outcomes()
    router = Router([plan.intake() for plan in plans])
    readings = router.read(Envelope(topic, os.fsencode(payload)), time.time_ns() // 1000, out)
    by_name = {plan.name: plan for plan in plans}
    readings = [reading for reading in readings if reading.values]
    for reading in readings:
        try:
            _show_reading(by_name[reading.decoder], reading)
        except Refusal as refusal:
            out.report(reading.decoder, topic, refusal)
    if out.outcomes["no_input"]:
        raise InputError(f"no input matches the topic {quote(topic)}")
    if out.refusals.keys() - {"unseen"}:
        problem = out.problems[-1]
        field = f"field {quote(problem.field)} " if problem.field else ""
        raise InputError(f"refused: {field}{problem.cause}")
    if not readings:
        raise InputError(
            "the message has none of the model's features; say where they are with `fields`"
        )


def _show_reading(plan: "Plan", reading: "Reading") -> None:
    from math import isnan, nan

    from streamhmm.readings.times import write_time

    output = plan.address(reading.key).topic
    print(f"message: stream {quote(reading.key)} of {quote(plan.name)} -> {quote(output)}")
    print(f"  time: {'on arrival' if reading.time is None else write_time(reading.time)}")
    values = dict(reading.values)
    for position, feature in enumerate(plan.scorer.features):
        if position not in values:
            print(f"  {feature.name}: not in this message")
        elif isnan(values[position]):
            print(f"  {feature.name}: no value")
        else:
            print(f"  {feature.name} = {quote(feature.decoded(values[position]))}")
    if reading.count is not None:
        print(f"  sequence: {reading.count}")
    row = plan.score([values.get(n, nan) for n in range(len(plan.scorer.features))])
    if plan.model.classifier is None:  # which judges a reading by those before it
        best = row[: len(plan.model.states)].argmax()
        print(f"  fits {quote(plan.model.states[best])} best")
