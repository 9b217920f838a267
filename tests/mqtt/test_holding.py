"""A broker that sends a message every so often, as far as its window allows, in simulated time."""

import random

import pytest

from streamhmm.mqtt.holding import LONGEST_HOLD, Holding

STEP = 0.01


def run(window, rate, seconds=600):
    """Returns the number of saves, and how long each message waited at the broker."""
    holding, chance = Holding(), random.Random(0)
    queue, unacknowledged, saves, waits = [], 0, 0, []
    for step in range(round(seconds / STEP)):
        now = step * STEP
        if chance.random() < rate * STEP:
            queue.append(now)
        while queue and unacknowledged < window:
            waits.append(now - queue.pop(0))
            unacknowledged += 1
            holding.add([1], now)
        if now >= holding.deadline:
            unacknowledged -= len(holding.release(now))
            saves += 1
    return saves, waits


@pytest.mark.parametrize("rate", [0.5, 6, 50])
def test_under_a_wide_window_it_saves_about_every_five_seconds(rate):
    saves, waits = run(2000, rate)
    assert saves < 1.3 * 600 / LONGEST_HOLD
    assert max(waits) == 0


@pytest.mark.parametrize("window", [10, 20])
@pytest.mark.parametrize("rate", [6, 50])
def test_a_narrow_window_is_used_and_holds_up_no_message_for_long(window, rate):
    saves, waits = run(window, rate)
    assert saves < 1.3 * 600 * rate / window
    assert max(waits) < 0.6


def test_a_window_of_one_is_found_at_once():
    _, waits = run(1, 2)
    assert max(waits[30:]) < 0.6
