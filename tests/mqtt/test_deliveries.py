"""A message here is (payload, id, DUP), on one topic."""

import pytest

from streamhmm.mqtt.deliveries import Deliveries, Stored
from streamhmm.mqtt.repeats import REMEMBERED, History


def offer(deliveries, messages):
    return [deliveries.is_new(b"t", *message) for message in messages]


def having_counted(payloads, settled=0):
    deliveries = Deliveries(Stored())
    deliveries.reconnected(session_present=False)
    assert all(offer(deliveries, [(p, n, False) for n, p in enumerate(payloads, 1)]))
    deliveries.acknowledged = deliveries.position
    deliveries.settle(settled)
    return deliveries


def after_a_crash(payloads, settled=0, session=True):
    first = having_counted(payloads, settled)
    second = Deliveries(first.dump(), first.owed, History(first.history.take_new()))
    second.reconnected(session)
    return second


def different(count):
    return [b"%d" % number for number in range(1, count + 1)]


def test_with_ids_kept_only_a_leading_redelivery_of_an_unsettled_message_is_a_repeat():
    messages = [(b"x", 3, True), (b"x", 4, True), (b"x", 5, True), (b"x", 2, True)]
    assert offer(after_a_crash([b"x"] * 4, settled=1), messages) == [False, False, True, True]
    for new in ((b"x", 1, True), (b"y", 2, True), (b"x", 2, False)):
        assert offer(after_a_crash([b"x"] * 4, settled=1), [new]) == [True]


def test_with_ids_kept_even_a_topics_first_repeat_is_new():
    assert offer(after_a_crash(different(20), settled=18), [(b"20", 21, True)]) == [True]


@pytest.mark.parametrize(
    ("session", "messages", "expected"),
    [
        pytest.param(True, [(b"20", 1, True), (b"21", 2, True)], [False, True], id="renumbered"),
        pytest.param(True, [(b"22", 1, False), (b"20", 20, True)], [True, False], id="late"),
        pytest.param(True, [(b"20", 7, False), (b"21", 8, False)], [False, True], id="no DUP"),
        pytest.param(False, [(b"20", 1, True), (b"21", 2, True)], [False, True], id="no session"),
    ],
)
def test_a_payload_that_never_repeats_is_counted_once(session, messages, expected):
    assert offer(after_a_crash(different(20), 18, session), messages) == expected


def test_so_it_is_when_sent_again_on_a_live_connection():
    assert offer(having_counted(different(20)), [(b"5", 5, True)]) == [False]


def test_a_message_that_is_not_yet_acknowledged_is_known_whatever_it_says():
    messages = [(b"on", 3, False), (b"on", 4, False), (b"on", 3, True), (b"on", 5, False)]
    assert offer(having_counted([b"on", b"on"]), messages) == [True, True, False, True]


def test_a_first_repeat_of_a_settled_message_is_kept():
    falling = [(b"%d" % (20 - number), number, True) for number in (1, 2, 3)]
    assert all(offer(after_a_crash(different(20), settled=20), falling))


def test_ids_that_went_back_in_a_crash_of_the_broker_are_trusted_again():
    first = having_counted([b"x"] * 50, settled=50)
    first.reconnected(session_present=True)
    offer(first, [(b"x", 30, False), (b"x", 31, False)])
    second = Deliveries(first.dump())
    second.reconnected(session_present=True)
    assert offer(second, [(b"x", 31, True), (b"x", 32, True)]) == [False, True]


def test_a_retained_copy_does_not_make_its_topic_one_that_repeats():
    first = having_counted(different(20), settled=20)
    first.is_new(b"t", b"20", 21, False, is_copy=True)
    offer(first, [(b"21", 22, False)])
    first.reconnected(session_present=False)
    assert offer(first, [(b"21", 1, True)]) == [False]


@pytest.mark.parametrize("dup", [True, False])
@pytest.mark.parametrize("payloads", [[b"on", b"off"], [b"on", b"off"] * 10])
def test_a_payload_that_may_repeat_is_kept_when_its_id_proves_nothing(payloads, dup):
    assert offer(after_a_crash(payloads), [(b"on", 900, dup)]) == [True]


@pytest.mark.parametrize("payload", [b'{"t":1772357400}', b'{"Time":"09:30:00"}', b'{"seq": 1}'])
def test_a_topics_first_payload_is_trusted_if_it_has_a_time_or_a_count(payload):
    assert offer(after_a_crash([payload]), [(payload, 900, True)]) == [False]


def test_a_late_redelivery_is_known_after_a_second_crash():
    second = after_a_crash(different(20), settled=18)
    assert offer(second, [(b"21", 1, False)]) == [True]
    second.settle(second.position)
    third = Deliveries(second.dump(), second.owed, second.history)
    third.reconnected(session_present=True)
    assert offer(third, [(b"19", 19, True)]) == [False]


def test_the_history_forgets_the_oldest():
    history = History()
    for number in range(2 * REMEMBERED):
        history.add(1, number)
    history.take_new()
    assert not history.holds(0)
    assert history.holds(REMEMBERED)
