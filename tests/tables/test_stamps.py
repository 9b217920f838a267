"""Logs of messages with a time before each line, in whatever form."""

from datetime import datetime, timedelta

import pytest

from streamhmm.errors import InputError
from tests.support.files import Loaded

POWER = [3.5, 1, 4, 1, 5, 9, 2, 6] * 3
FORMS = {  # and why it gives no times
    "%b %d %H:%M:%S": "it holds times with no year",
    "%H:%M:%S.%f": "it holds times of day with no date",
    "%H:%M:%S.%f ->": "it holds times of day with no date",
    "%Y-%m-%d %H:%M:%S -": None,
    "%Y-%m-%d %H:%M:%S,123:": None,
    "%Y-%m-%dT%H:%M:%S;": None,
    "%d.%m.%Y %H:%M:%S": None,
    "%m/%d/%Y %I:%M:%S %p": None,
    "%a %b %d %H:%M:%S UTC %Y": None,
    "[%Y/%m/%d %H:%M:%S]": None,
    "%Y-%m-%d %H:%M:%S:": None,
    "%Y-%m-%d %H:%M:%S +0000": None,
}


def stamps(form):
    start = datetime(2026, 11, 19, 21)
    return [(start + timedelta(seconds=n)).strftime(form) for n in range(len(POWER))]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("message", ['hall {"power": %s}', "hall/power %s"])
def test_the_time_is_no_part_of_the_topic(tmp_path, form, message):
    lines = (f"{at} {message % power}" for at, power in zip(stamps(form), POWER, strict=True))
    loaded = Loaded(tmp_path, "\n".join(lines))
    assert loaded.streams == {"hall": {"power": POWER}}
    assert loaded.left_out.get("tst") == FORMS[form]
    assert loaded.times[:1] == ([] if FORMS[form] else ["2026-11-19T21:00:00"])


def test_a_time_by_itself_is_no_message(tmp_path, caplog):
    pairs = zip(stamps("%b %d %H:%M:%S"), POWER, strict=True)
    content = "".join(f'{at} hall {{"power": {power}}}\n{at} \n' for at, power in pairs)
    assert (Loaded(tmp_path, content).streams, caplog.text) == ({"hall": {"power": POWER}}, "")


@pytest.mark.parametrize(
    "line", ["{n} hall {payload}", "hall {at} {payload}", "hall {size} {payload}"]
)
def test_nothing_else_that_changes_is_taken_for_a_part_of_the_topic(tmp_path, line):
    payloads = [f'{{"power": {power}}}' for power in POWER]
    pairs = enumerate(zip(stamps("%Y-%m-%dT%H:%M:%S"), payloads, strict=True))
    lines = (line.format(n=n, at=at, size=len(each), payload=each) for n, (at, each) in pairs)
    with pytest.raises(InputError, match="something that changes beside the topic"):
        Loaded(tmp_path, "\n".join(lines))


def test_but_a_device_may_have_a_number_in_its_name(tmp_path):
    lines = (f'home/Plug {n} {{"power": {power}}}' for power in POWER for n in (1, 2))
    assert list(Loaded(tmp_path, "\n".join(lines)).streams) == ["home/Plug 1", "home/Plug 2"]


def test_times_may_begin_midway(tmp_path):
    prefixes = [""] * 60 + [f"{at} " for at in stamps("%b %d %H:%M:%S")]
    lines = (f"{prefix}hall/power {n % 7}" for n, prefix in enumerate(prefixes))
    assert len(Loaded(tmp_path, "\n".join(lines)).streams["hall"]["power"]) == len(prefixes)


@pytest.mark.parametrize("form", ["%d.%m.%Y %H:%M:%S", "%Y-%m-%dT%H:%M:%S"])
@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("time\tdevice\tpower\n", "{}\tsite/hall\t{}"),
        ("", "{} N/A {}"),
        ("", "{} m/s {}"),
        ("", "{} site/hall 20.5 {}"),
        ("", "{} hall {} [OK]"),
    ],
)
def test_a_table_is_no_log(tmp_path, form, header, row):
    rows = map(row.format, stamps(form), POWER)
    assert list(Loaded(tmp_path, header + "\n".join(rows)).values.values()) == [POWER]


@pytest.mark.parametrize("form", ["%H:%M:%S", "%b %d %H:%M:%S"])
def test_only_a_whole_date_has_a_zone(tmp_path, form):
    pairs = zip(stamps(form), POWER, strict=True)
    lines = (f'{at} {side} wing {{"power": {p}}}' for at, p in pairs for side in ("EAST", "WEST"))
    assert list(Loaded(tmp_path, "\n".join(lines)).streams) == ["EAST wing", "WEST wing"]


def test_a_zone_is_no_topic(tmp_path):
    pairs = zip(stamps("%a %b %d %H:%M:%S CET %Y"), POWER, strict=True)
    content = "\n".join(f'{at} {{"power": {power}}}' for at, power in pairs)
    assert Loaded(tmp_path, content).streams == {None: {"power": POWER}}
