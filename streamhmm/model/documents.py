"""TOML and JSON files that people edit: strict keys, one-line errors, readable output."""

import difflib
import json
import os
import re
import tomllib
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from streamhmm.errors import InputError, listing, quote

MAX_FILE_BYTES = 128 << 20
_UNITS = {"ms": 0.001, "s": 1, "": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_D = TypeVar("_D", bound=BaseModel)


def seconds(value: object) -> object:
    """A duration such as "5s" or "2min" as seconds. Numbers pass through."""
    if not isinstance(value, str):
        return value
    match = re.fullmatch(r"\s*(\d+(?:\.\d*)?|\.\d+)\s*([a-z]*)\s*", value.lower())
    if not match or match[2] not in _UNITS:
        raise InputError(
            f'{quote(value)} is not a duration; write "500ms", "5s", "2min", "1h" or "1d"'
        )
    return float(match[1]) * _UNITS[match[2]]


def require_name(text: str) -> str:
    if not text.strip() or len(text) > 256 or re.search(r"[\x00-\x1f\x7f-\x9f]", text):
        raise ValueError(
            f"{quote(text)} is no name: use 1 to 256 characters, none a control character"
        )
    return text


Duration = Annotated[float, BeforeValidator(seconds), Field(ge=0, le=1e9)]
Name = Annotated[str, AfterValidator(require_name)]


def require_distinct(place: str, names: Iterable[object]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(
                f"{place}: {quote(name)} appears {count} times; give each its own name"
            )


class Document(BaseModel):
    """A table of settings that refuses a key it does not know, and suggests the nearest."""

    model_config = ConfigDict(
        frozen=True, allow_inf_nan=False, defer_build=True, hide_input_in_errors=True
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if not isinstance(data, Mapping):
            return data
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in data:
            if key not in known:
                close = difflib.get_close_matches(str(key).lower(), known, n=1)
                remedy = f"did you mean {quote(close[0])}?" if close else f"use {listing(known)}"
                raise ValueError(f"unknown key {quote(key)}; {remedy}")
        return data


def describe(error: ValidationError) -> str:
    """The first problem, on one line."""
    problem = error.errors()[0]
    place = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in problem["loc"])
    text = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "missing":
        text = "is missing; add it"
    elif problem["type"] == "union_tag_not_found":
        text = 'has no "kind"; add one, such as "gaussian" or "categorical"'
    elif problem["type"] != "value_error" and isinstance(problem["input"], str | int | float):
        text += f", not {quote(problem['input'])}"
    return f"{place.lstrip('.')}: {text}" if place else text


def read(path: Path, error: type[InputError] = InputError) -> dict[str, Any]:
    try:
        is_toml = _suffix(path, error) == ".toml"
        if path.stat().st_size > MAX_FILE_BYTES:
            raise error(f"{path}: is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
        content = path.read_bytes()
        data = tomllib.loads(content.decode("utf-8-sig")) if is_toml else json.loads(content)
    except OSError as cause:
        raise error(f"{path}: {cause.strerror}") from None
    except UnicodeError:
        raise error(f"{path}: is not UTF-8 text; save it as UTF-8") from None
    except error:
        raise
    except (ValueError, RecursionError) as cause:
        raise error(f"{path}: is not valid {path.suffix[1:].upper()}: {cause}") from None
    if not isinstance(data, dict):
        raise error(f"{path}: holds a {type(data).__name__}, not a table of keys")
    return data


def load(
    kind: type[_D],
    path: Path,
    error: type[InputError] = InputError,
    defaults: Mapping[str, Any] | None = None,
) -> _D:
    """Read and validate a file. Validators get its folder as their context."""
    try:
        return kind.model_validate({**(defaults or {}), **read(path, error)}, context=path.parent)
    except ValidationError as cause:
        raise error(f"{path}: {describe(cause)}") from None


def save(data: Mapping[str, Any], path: Path, error: type[InputError] = InputError) -> None:
    """Replace the file in one move, so that a failure leaves the old one whole."""
    text = _toml(data) if _suffix(path, error) == ".toml" else _value(data, "", ": ") + "\n"
    content = text.encode()
    if len(content) > MAX_FILE_BYTES:
        raise error(f"{path}: would be larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _suffix(path: Path, error: type[InputError]) -> str:
    if path.suffix.lower() not in (".toml", ".json"):
        raise error(f"{path}: the name must end in .toml or .json")
    return path.suffix.lower()


def _value(value: Any, indent: str, equals: str) -> str:
    """JSON with a table's row on one line. With " = " between key and value, it is TOML too."""
    inner = indent + "  "
    if isinstance(value, Mapping):
        items = [f"{_value(k, '', '')}{equals}{_value(v, inner, equals)}" for k, v in value.items()]
        if equals == " = ":
            return "{ " + ", ".join(items) + " }"
    elif value and isinstance(value, list) and isinstance(value[0], list | Mapping):
        items = [_value(item, inner, equals) for item in value]
    else:
        return json.dumps(value, ensure_ascii=False)
    opening, closing = "{}" if isinstance(value, Mapping) else "[]"
    return f"{opening}\n{inner}" + f",\n{inner}".join(items) + f"\n{indent}{closing}"


def _toml(data: Mapping[str, Any], prefix: str = "") -> str:
    """A list of mappings, or a mapping that holds one, comes last and under headings."""
    plain = ""
    headed = ""
    for key, value in data.items():
        if _is_tables(value):
            headed += "".join(f"\n[[{prefix}{key}]]\n{_toml(item)}" for item in value)
        elif isinstance(value, Mapping) and any(map(_is_tables, value.values())):
            headed += f"\n[{prefix}{key}]\n{_toml(value, f'{prefix}{key}.')}"
        else:
            plain += f"{key} = {_value(value, '', ' = ')}\n"
    return plain + headed


def _is_tables(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], Mapping)
