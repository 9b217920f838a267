from streamhmm.model.scoring import Scorer
from streamhmm.streams import fleet as fleets
from streamhmm.streams.config import DecoderConfig
from streamhmm.streams.events import Output
from streamhmm.streams.plan import Plan
from tests.support.fleets import NOW, Bench
from tests.support.models import level_model


def test_streams_past_the_limit_leave_memory_and_come_back_whole(monkeypatch):
    monkeypatch.setattr(fleets, "MAX_RESIDENT", 3)
    plan = Plan(DecoderConfig(name="d", input="in/{id}", output="out/{id}"), level_model())
    stored = {}
    fleet = fleets.Fleet([plan], Output(), stored.get, room=100)
    for number in [*range(10), 0]:
        fleet.feed(f"in/{number}", b"5", False, NOW * 10**6, 0)
        stored |= {name: stream.dump() for name, stream in fleet.changed.items()}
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
