"""Opening a link: the protocol version, the session, and what a failure means."""

import asyncio
import contextlib
import os
import ssl
from collections.abc import AsyncIterator
from typing import Any

import aiomqtt
from aiomqtt.exceptions import MqttConnectError
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from streamhmm.mqtt.credentials import settings_for
from streamhmm.mqtt.link import WINDOW, Link, Lost, Refused
from streamhmm.streams.config import Broker
from streamhmm.streams.messages import Message

_TRIAL_SECONDS = 3
SESSION_SECONDS = 0xFFFFFFFF  # for ever
# Reason codes.
_UNSUPPORTED_VERSION = 0x84
_BAD_LOGIN = 0x86, 0x87
_BUSY = 0x88, 0x89


@contextlib.asynccontextmanager
async def connect(
    broker: Broker,
    client_id: str | None = None,
    *,
    wake: asyncio.Event | None = None,
    persistent: bool = False,
    will: Message | None = None,
    foreign: bool = False,
) -> AsyncIterator[Link]:
    """By default a throwaway client. Leaving on an exception cuts the line, so the will is sent.

    A `foreign` broker is not the config's, and is not given the environment's credentials.
    """
    throwaway = f"{broker.client_id or 'streamhmm'}{os.urandom(6).hex()}"
    settings = settings_for(broker, foreign) | {"identifier": client_id or throwaway}
    if will:
        settings["will"] = aiomqtt.Will(will[0], will[1], 1, will[2])
    for version in [broker.protocol] if broker.protocol else ["5", "3.1.1"]:
        on_trial = version != (broker.protocol or "3.1.1")
        timeout = _TRIAL_SECONDS if on_trial else None
        link = Link(
            wake or asyncio.Event(), timeout=timeout, **settings, **_session(version, persistent)
        )
        try:
            try:
                await link.__aenter__()
            except aiomqtt.MqttError as error:
                if on_trial and _may_be_older(error):
                    continue
                raise _explained(error, broker) from None
            yield link
            with contextlib.suppress(aiomqtt.MqttError):
                await link.__aexit__(None, None, None)
            return
        finally:
            link.cut()


def _may_be_older(error: aiomqtt.MqttError) -> bool:
    """An older broker refuses version 5, hangs up on it, or waits for more."""
    cause = error.__context__
    if isinstance(cause, OSError) and not isinstance(cause, TimeoutError):
        return False
    return bool(getattr(error, "rc", _UNSUPPORTED_VERSION) == _UNSUPPORTED_VERSION)


def _explained(error: aiomqtt.MqttError, broker: Broker) -> Exception:
    if isinstance(error, MqttConnectError) and error.rc not in _BUSY:
        what = "login" if error.rc in _BAD_LOGIN else "connection"
        return Refused(f"{broker.address} refused the {what}: {error.rc}")
    if isinstance(error.__context__, ssl.SSLCertVerificationError):
        why = error.__context__.verify_message
        return Refused(
            f"{broker.address} has a certificate that fails: {why}; check url and ca_file"
        )
    if "before login" in str(error):
        return Lost(f"{error}; it may want TLS or a client certificate")
    return Lost(str(error))


def _session(version: str, persistent: bool) -> dict[str, Any]:
    if version != "5":
        return {"protocol": aiomqtt.ProtocolVersion.V311, "clean_session": not persistent}
    properties: Any = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
    properties.ReceiveMaximum = WINDOW
    properties.SessionExpiryInterval = SESSION_SECONDS if persistent else 0
    return {
        "protocol": aiomqtt.ProtocolVersion.V5,
        "clean_start": not persistent,
        "properties": properties,
    }
