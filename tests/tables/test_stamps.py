"""Logs of messages with a time before each line, in whatever form."""

from datetime import datetime, timedelta

import pytest

from tests.support.files import Loaded

POWER = [3.5, 1, 4, 1, 5, 9, 2, 6] * 3
FORMS = {  # and why it gives no times
    "%b %d %H:%M:%S": "it holds times with no year",
    "%H:%M:%S.%f": "it holds times of day with no date",
    "%d.%m.%Y %H:%M:%S": None,
    "%m/%d/%Y %I:%M:%S %p": None,
    "%a %b %d %H:%M:%S UTC %Y": None,
    "[%Y/%m/%d %H:%M:%S]": None,
    "%Y-%m-%d %H:%M:%S:": None,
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
