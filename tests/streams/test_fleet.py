import pytest

from streamhmm.errors import InputError
from streamhmm.model.scoring import Scorer
from streamhmm.readings.outcomes import Refusal
from streamhmm.readings.reading import Envelope, moment_at
from streamhmm.streams import fleet as fleets
from streamhmm.streams.config import DecoderConfig
from streamhmm.streams.events import Output
from streamhmm.streams.plan import Plan
from streamhmm.streams.problems import Reporter
from streamhmm.streams.record import read_record
from tests.support.fleets import NOW, Bench
from tests.support.models import level_model


def test_streams_past_the_limit_leave_memory_and_come_back_whole(monkeypatch):
    monkeypatch.setattr(fleets, "MAX_RESIDENT", 3)
    plan = Plan(DecoderConfig(name="d", input="in/{id}", output="out/{id}"), level_model())
    stored = {}
    fleet = fleets.Fleet([plan], Output(), stored.get, room=100)
    for number in [*range(10), 0]:
        fleet.feed(Envelope(f"in/{number}", b"5"), moment_at(NOW * 10**6))
        stored |= {name: stream.dump() for name, stream in fleet.changed.items()}
        fleet.changed.clear()
        fleet.evict()
    assert [key for _, key in fleet.resident] == ["8", "9", "0"]
    assert fleet.resident["d", "0"].decoder.steps == 2


def test_on_a_grid_only_ticks_are_scored(monkeypatch):
    scored, score = [], Scorer.encoded_row
    monkeypatch.setattr(Scorer, "encoded_row", lambda *given: scored.append(1) or score(*given))
    bench = Bench.of(level_model(period=10))
    for _ in range(30):
        bench.wait(1).send(10)
    assert len(scored) == len(bench.on()) == 2


def test_an_idle_stream_stays_in_memory_while_a_timer_waits_for_it():
    config = DecoderConfig(name="d", input="in/{id}", output="out/{id}", max_delay=10**6)
    fleet = fleets.Fleet([Plan(config, level_model())], Output(), {}.get, room=100)
    fleet.feed(Envelope("in/settled", b"0"), moment_at(NOW * 10**6))
    fleet.feed(Envelope("in/pending", b"5"), moment_at(NOW * 10**6))
    fleet.evict(idle_since=(NOW + 1) * 10**6)
    assert len(fleet.resident) == 2, "neither is saved"
    fleet.changed.clear()
    fleet.evict(idle_since=(NOW + 1) * 10**6)
    assert list(fleet.resident) == [("d", "pending")]


def test_any_changed_byte_of_a_stored_stream_is_noticed():
    (stored,) = Bench.of(level_model(period=10)).send(5).stored.values()
    for at in range(len(stored)):
        with pytest.raises(InputError, match="damaged"):
            read_record(stored[:at] + bytes([stored[at] ^ 1]) + stored[at + 1 :])


def test_a_stream_keeps_the_counts_of_only_so_many_topics():
    bench = Bench.of(level_model(), input="in/#", sequence="n")
    sizes = [
        len(bench.send({"n": 1, "power": 0}, f"in/{n:03}").stored["d", "d"]) for n in range(100)
    ]
    assert sizes[-1] < sizes[20] + 20


def test_reports_are_rationed_and_the_ration_comes_back():
    reporter, out = Reporter(), Output()
    sent = []
    for seconds, count in ((0, 60), (3, 10)):
        for _ in range(count):
            out.report("d", "in", Refusal("value", "is bad"))
        sent.append(reporter.drain(out, (NOW + seconds) * 10**6))
    assert ([len(reports) for reports in sent], sent[1][0]["unreported"]) == ([50, 3], 10)


def test_a_stream_that_is_behind_does_not_carry_on_under_a_plan_that_has_gone():
    config = DecoderConfig(name="d", input="in", output="out", time="t")
    fleet = fleets.Fleet([Plan(config, level_model(period=1, gap=9000))], Output(), {}.get, room=1)
    for seconds in (NOW, NOW + 5000):
        fleet.feed(Envelope("in", b'{"power": 0, "t": %d}' % seconds), moment_at(seconds * 10**6))
    assert fleet.behind
    fleet.follow([Plan(config, level_model())])
    assert not (fleet.behind or fleet.resident)
