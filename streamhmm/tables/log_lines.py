"""A log of MQTT messages that has a line for each, as a table of topics, payloads and times."""

import re
from collections.abc import Iterator, Sequence

from streamhmm.errors import InputError, quote
from streamhmm.tables import cells, dates, stamps
from streamhmm.tables.contents import Chunk, Contents, from_rows
from streamhmm.tables.text import Text

TOPIC, PAYLOAD = "topic", "payload"
NO_MESSAGE = "{"  # the payload for a line that has no topic. More of it may follow
_FEWEST_JUDGED = 20  # lines
# As `mosquitto_sub -v` writes one.
_LINE = re.compile(
    f"(?: {stamps.pattern()} [,;]? \\s+ )?"
    r"""
    (?: (?P<topic> [^\s{\[",;][^{\[",;\t]*? ) \s (?P<json> [{\[].* )
      | (?P<levels> [^\s{\[",;]*/[^{\[",;\t]* ) \s (?P<bare> \S+ ) )""",
    re.VERBOSE,
)
# The same, as Tasmota's console and Zigbee2MQTT's log write it.
_TASMOTA = re.compile(r"(?m)^\S+ (?:MQT|RSL): (\S+) = (.*?)(?: \(retained\))?$")
_ZIGBEE = re.compile(r"(?m)^.*?(\d{4}-\S+ [\d:]+).* MQTT publish: topic '(.*?)', payload '(.*)'$")
# Home Assistant's dumps have a comma after the topic. A slash or two show that it is one.
_DUMPED = re.compile(r"[^\W\d][^\s,/]*/[^\s,]+,[{\[].*|[^\W\d][^\s,/]*(/[^\s,/]+){2,},[^,]*")
_FIRST_COMMA = re.compile(r"(?m)^([^\s,]+),")


def _are_dumped(lines: Sequence[str]) -> bool:
    """With no header."""
    matches = [bool(_DUMPED.fullmatch(line.strip())) for line in lines]
    return 2 * sum(matches) > len(lines) and "/" in lines[0].partition(",")[0]


def _plain(text: str) -> str:
    if "MQTT publish" in text:
        text = _ZIGBEE.sub(r"\1 \2 \3", text)
    return _TASMOTA.sub(r"\1 \2", text) if " = " in text else text


def are_lines(lines: Sequence[str]) -> bool:
    if _are_dumped(lines) or any(_plain(line) != line for line in lines):
        return True
    lines = [line.strip() for line in lines if not stamps.stands_alone(line)]
    found = [match for line in lines if (match := _LINE.fullmatch(line)) and _is_a_message(match)]
    return 2 * len(found) > len(lines) and not _heads_a_table(lines[0], found[-1])


def _topic_in(line: re.Match[str]) -> str:
    return line["topic"] or line["levels"]


def _is_a_message(line: re.Match[str]) -> bool:
    """A table's row may have a slash too, as in `N/A` or `m/s`, or end with `[OK]`."""
    topic = _topic_in(line)
    names_a_number = re.search(r"[^\W\d] ?[:=] -?\d", topic)  # as a serial log does
    if names_a_number or not re.search(r"[^\W\d]", topic):
        return False
    if dates.time_parts(topic.split()[0])[0] or stamps.stands_alone(topic):
        return False
    if line["json"]:
        return not re.fullmatch(r"\[[^\W\d]+\]", line["json"])
    has_readings = any("." in word and cells.is_number(word) for word in topic.split())
    return not (has_readings or cells.is_blank(topic) or cells.is_unit(topic.split()[0]))


def _heads_a_table(first: str, row: re.Match[str]) -> bool:
    """As `time device power` does."""
    if not (row["time"] and row["bare"]) or _LINE.fullmatch(first):
        return False
    names = first.split("\t" if "\t" in first else None)
    under = len(row["levels"].split()) + 2
    return 0 <= len(names) - under <= 1 and all(name[:1].isalpha() for name in names)


def from_lines(source: Text, first_lines: Sequence[str]) -> Contents:
    """A table of times, topics and payloads. A line that has no topic goes on with the last."""
    are_dumped = _are_dumped(first_lines)
    matches = [match for line in first_lines if (match := _LINE.match(_plain(line)))]
    has_times = 2 * sum(bool(match["time"]) for match in matches) > len(matches)
    names = [TOPIC, PAYLOAD, stamps.TIME] if has_times else [TOPIC, PAYLOAD]

    def read(wanted: Sequence[int]) -> Iterator[Chunk]:
        for first, text in source.again():
            rows: list[list[str]] = []
            places = []
            plain = _FIRST_COMMA.sub(r"\1 ", text) if are_dumped else _plain(text)
            for number, line in enumerate(plain.split("\n"), first):
                match = _LINE.fullmatch(line.rstrip())
                if match and (match["time"] or not has_times) and ": " not in _topic_in(match):
                    payload = match["json"] or match["bare"]
                    rows.append([_topic_in(match), payload, match["time"] or ""])
                    places.append(f"line {number}")
                elif rows and rows[-1][1][0] in "{[" and re.match(r'[\s"}\]]', line):
                    rows[-1][1] += line
                elif line.strip() and not stamps.stands_alone(line):
                    rows.append(["", NO_MESSAGE, ""])
                    places.append(f"line {number}")
            if first == 1:
                _require_bare_topics(source.name, rows)
            if rows:
                yield from_rows([[row[c] for c in wanted] for row in rows], wanted, places)

    return Contents(names, len(names), read, source.is_pipe)


def _require_bare_topics(name: str, rows: list[list[str]]) -> None:
    """A time, a count or a payload's length may have been taken for a part of each."""
    topics = [row[0] for row in rows]
    numbered = {t for t in topics if re.search(r"\d", t) and re.search(r"[ |]|^\d+$", t)}
    have_lengths = all(topic.endswith(f" {len(payload)}") for topic, payload, _ in rows)
    if len(rows) >= _FEWEST_JUDGED and (have_lengths or 2 * len(numbered) > len(rows)):
        raise InputError(
            f"{name}: its lines have something that changes beside the topic, as in"
            f" {quote(topics[0])}; record them with mosquitto_sub -F '%I %t %p'"
        )
