"""A broker's address, login and certificates, as a client's settings."""

import os
import ssl
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from streamhmm.errors import InputError
from streamhmm.streams.config import PORTS, Broker


def secret(variable: str, file: Path | None) -> str | None:
    try:
        return os.environ.get(variable) or (
            file.read_text("utf-8-sig").strip("\r\n") if file else None
        )
    except UnicodeError:
        raise InputError(f"{file}: is not UTF-8 text; save it as UTF-8") from None


def settings_for(broker: Broker, foreign: bool = False) -> dict[str, Any]:
    """Reads the password and certificates."""
    url = urlsplit(broker.url)
    username, password = unquote(url.username or ""), unquote(url.password or "")
    if not foreign:
        username = os.environ.get("STREAMHMM_USERNAME") or broker.username or username
        password = secret("STREAMHMM_PASSWORD", broker.password_file) or password
    if password and not username:
        raise InputError("a password is given but no username; set `username` under [broker]")
    settings = {"hostname": url.hostname, "port": url.port or PORTS[url.scheme], "keepalive": 30}
    settings |= {"username": username or None, "password": password or None}
    if url.scheme.startswith("ws"):
        settings |= {"transport": "websockets", "websocket_path": url.path or "/mqtt"}
    if url.scheme not in ("mqtts", "wss"):
        return settings
    try:
        context = ssl.create_default_context(cafile=broker.ca_file)
        if broker.cert_file:
            context.load_cert_chain(broker.cert_file, broker.key_file, password="")
    except OSError as error:
        files = ", ".join(str(f) for f in (broker.ca_file, broker.cert_file, broker.key_file) if f)
        raise InputError(f"cannot use the certificates {files}: {error.strerror}") from None
    return {**settings, "tls_context": context}
