"""A backlog that is known only by its pace."""

import pytest

from streamhmm.readings.times import SECOND
from streamhmm.service.rush import Rush
from streamhmm.streams.listening import Listening, Stored
from tests.support.fleets import NOW


def after_an_outage(seconds, usual_pace):
    start = NOW * SECOND
    listening = Listening(Stored(), start, 0)
    listening.resume()
    for second in range(1, 301):
        listening.advance(start + second * SECOND, second * SECOND, keeping_up=True)
        listening.heard()
        listening.count(usual_pace)
    steady = (300 + seconds) * SECOND
    return Listening(listening.stored(), start + steady, steady)


@pytest.mark.parametrize(
    ("outage", "usual_pace", "pace", "lasts"),
    [
        (3600, 10, 500, 126),  # a backlog, for as long as it comes, and then a pause
        (3600, 500, 500, 0),  # live input that was always so fast
        (3600, 500, 5000, 126),
        (30, 10, 500, 30),  # live input that has become fast
        (3600, 0, 10, 0),
    ],
)
def test_how_long_two_minutes_of_input_count_as_backlog(outage, usual_pace, pace, lasts):
    rush = Rush(after_an_outage(outage, usual_pace), is_possible=True, now=0)
    tenths = 0
    for tenth in range(2000):
        rush.count(pace // 10 if tenth < 1200 else 0, tenth / 10)
        tenths += rush.goes_on(tenth / 10)
    assert tenths / 10 == pytest.approx(lasts, abs=1.5)
