import contextlib
import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st
from paho.mqtt.client import topic_matches_sub

from streamhmm.errors import InputError
from streamhmm.model.observations import Feature
from streamhmm.readings.topics import Filters, Pattern, cover
from streamhmm.readings.values import Unreadable, reader_for
from streamhmm.streams.config import Config
from tests.support.fleets import Bench
from tests.support.models import ROOT, level_model

DEVICES = {
    "zigbee2mqtt": (
        "states/hall",
        "occupied",
        [
            ("zigbee2mqtt/bridge/state", b'{"state":"online"}'),
            (
                "zigbee2mqtt/hall/motion",
                b'{"temperature":21.3,"occupancy":true,"illuminance":null,"state":"ON"}',
            ),
        ],
    ),
    "tasmota": (
        "states/washer",
        "heating",
        [
            (
                "tele/washer/SENSOR",
                b'{"Time":"2026-03-01T10:30:00","ENERGY":{"Power":2042},"DS18B20-1":{"Temperature":null}}',
            )
        ]
        * 2,
    ),
    "esphome": (
        "states/hall",
        "occupied",
        [
            ("hall/sensor/light/state", b"nan"),
            ("hall/sensor/light/state", b'{"value":NaN}'),
            ("hall/sensor/light/state", b"321.3"),
            ("hall/sensor/uptime/state", b"None"),
            ("hall/binary_sensor/motion/state", b"ON"),
        ],
    ),
    "shelly": (
        "states/washer",
        "washing",
        [
            (
                "shellyplusplugs-a8032ab12345/events/rpc",
                b'{"params":{"ts":1772357400.25,"switch:0":{"apower":111.5}}}',
            ),
            (
                "shellyplusplugs-a8032ab12345/events/rpc",
                b'{"params":{"ts":1772357401.5,"switch:0":{"voltage":230}}}',
            ),
        ],
    ),
    "statestream": (
        "states/hall",
        "occupied",
        [
            ("ha/sensor/hall_illuminance/state", b"unavailable"),
            ("ha/binary_sensor/hall_motion/state", b"on"),
        ],
    ),
    "rtl_433": (
        "states/freezer",
        "failing",
        [("rtl_433/pi/devices/Nexus-TH/1/100/temperature_C", b"-1.3")] * 3,
    ),
    "things-network": (
        "states/freezer/1",
        "cold",
        [
            (
                "v3/app@ttn/devices/freezer-1/up",
                b'{"received_at":"2026-03-01T09:30:00.123456789Z","uplink_message":{"f_cnt":4,"decoded_payload":{"temperature":-19}}}',
            )
        ],
    ),
}
# Other devices on the same broker: a fridge's plug, light sensors, a passing tyre, a greenhouse.
STRANGERS = [
    ("tele/fridge/SENSOR", b'{"Time":"2026-03-01T10:30:00","ENERGY":{"Power":90}}'),
    ("shellyplusplugs-b0b21c000001/events/rpc", b'{"params":{"ts":1,"switch:0":{"apower":90}}}'),
    ("zigbee2mqtt/garden", b'{"illuminance":900}'),
    ("garden/sensor/light/state", b"900"),
    ("ha/sensor/garden_illuminance/state", b"900"),
    ("rtl_433/pi/events", b'{"time":"2026-03-01 09:30:01","id":7,"temperature_C":14}'),
    ("rtl_433/pi/devices/Toyota/f1a2b3c4/temperature_C", b"14"),
    (
        "v3/app@ttn/devices/greenhouse/up",
        b'{"uplink_message":{"decoded_payload":{"temperature":9}}}',
    ),
]


@pytest.mark.parametrize(
    "name", [path.stem for path in sorted((ROOT / "config/devices").glob("*.toml"))]
)
def test_each_device_from_its_message_to_its_state(name):
    output, state, messages = DEVICES[name]
    bench = Bench.from_file(ROOT / f"config/devices/{name}.toml")
    for topic, payload in messages + STRANGERS:
        bench.send(payload, topic)
    for _ in range(40):
        bench.wait(10)
    assert (bench.states(output), bench.problems) == ([state], [])
    published = {topic for topic, *_ in bench.messages if not topic.startswith("homeassistant/")}
    assert published == {output, f"{output}/current"}


@pytest.mark.parametrize(
    ("symbols", "spellings", "position"),
    [
        (["off", "on"], ["ON", " On ", True, 1, "true", "1"], 1),
        ([1, 0], [False, "0", 0.0, "off", " 0.0"], 1),
        (["ON", "on"], ["on"], 1),
        (["1", "2"], [2, 2.0, "2.0"], 1),
        (["low", "none"], ["None"], 1),
        (None, ["21.5", " 21.5 ", "2.15e1"], 21.5),
        (None, [True, "on"], 1),
    ],
)
def test_values_are_read_as_people_mean_them(symbols, spellings, position):
    assert {reader_for(Feature("f", symbols))(spelling) for spelling in spellings} == {position}


@pytest.mark.parametrize(
    ("symbols", "value"),
    [
        (["ON", "on"], "On"),
        (["a", "b"], 1),
        (None, "inf"),
        (None, "1_0"),
        (None, 10**400),
        (None, [1]),
    ],
)
def test_what_is_ambiguous_or_no_number_is_refused(symbols, value):
    with pytest.raises(Unreadable):
        reader_for(Feature("f", symbols))(value)


def test_a_feature_never_seen_is_reported_once_and_a_message_with_none_is_no_step():
    bench = Bench.of(level_model()).send({"Power": 1}).send({"Power": 1}).send(b"")
    assert [problem.field for problem in bench.problems] == ["power"]
    assert (bench.on(), bench.out.outcomes) == ([], {"no_features": 3})


def test_local_times_use_the_zone():
    bench = Bench.of(level_model(), time="t", timezone="Europe/Oslo").send(
        {"t": "2026-03-01 10:30:00", "power": 0}
    )
    assert bench.on()[0]["time"] == "2026-03-01T09:30:00Z"


@pytest.mark.parametrize(
    "key", ["a/b", "#", "+", "$SYS", "", "a\x00", "a\n", "\uffff", "x" * 257, None, 1.5, {}]
)
def test_a_key_from_the_payload_cannot_steer_the_topic(key):
    bench = Bench.of(level_model(), key={"id": "id"}, output="{id}/state").send(
        {"id": key, "power": 0}
    )
    assert (bench.messages, bench.out.refusals) == ([], {"key": 1})


plain = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(max_size=8)
    | st.sampled_from(["on", "2026-03-01T09:00:00", "0001-01-01"])
)
values = st.recursive(
    plain,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("b"), inner),
    max_leaves=3,
)
payloads = (
    st.binary(max_size=30)
    | values
    | st.fixed_dictionaries({}, optional=dict.fromkeys(["power", "a", "t", "n", "id"], values))
)


@given(st.lists(st.tuples(st.text(max_size=5), payloads), max_size=6), st.booleans(), st.booleans())
def test_any_message_is_counted_or_refused(messages, ticking, rich):
    door = {
        "kind": "categorical",
        "features": ["door"],
        "symbols": ["on", 2],
        "probabilities": [[0.5, 0.5]] * 2,
    }
    model = level_model(
        emissions=[*level_model().emissions, door], **{"period": 1, "gap": 9} if ticking else {}
    )
    layout = (
        {"time": "t", "sequence": "n", "key": {"id": "id"}, "output": "out/{x}/{id}"}
        if rich
        else {"output": "out/{x}"}
    )
    bench = Bench.of(model, input="in/{x}", fields={"door": "a.0.b"}, **layout)
    for level, payload in messages:
        bench.send(payload, f"in/{level}").wait(1)
    refused = sum(
        count for kind, count in bench.out.refusals.items() if kind not in ("unseen", "gap")
    )
    assert sum(bench.out.outcomes.values()) + refused == len(messages)
    assert all(
        bench.on(topic) and "+" not in topic and "#" not in topic for topic, *_ in bench.messages
    )


filters = st.tuples(
    st.lists(st.sampled_from(["a", "b", "+"]), min_size=1, max_size=3), st.booleans()
).map(lambda f: "/".join(f[0] + ["#"] * f[1]))
topics = (
    st.lists(st.sampled_from(["a", "b", "c", ""]), min_size=1, max_size=4)
    .map("/".join)
    .filter(bool)
)


@given(st.lists(filters, min_size=1, max_size=4), topics)
def test_patterns_match_as_paho_does_and_a_cover_delivers_once(some, topic):
    matching = [f for f in some if topic_matches_sub(f, topic)]
    assert [f for f in some if Pattern(f).match(topic) is not None] == matching
    tree = Filters()
    for each in some:
        tree.owners_of(each).append(each)
    assert sorted(tree.overlapping(topic)) == sorted(matching)
    every_topic = ["/".join(t) for n in range(1, 5) for t in itertools.product("abc", repeat=n)]
    matched = [t for t in every_topic if topic_matches_sub(some[0], t)]
    shared = [f for f in some if any(topic_matches_sub(f, t) for t in matched)]
    assert sorted(tree.overlapping(some[0])) == sorted(shared)
    assert bool(matching) <= sum(topic_matches_sub(f, topic) for f in cover(some)) <= 1


@given(st.text("a/+#{}$\\(.", max_size=8), st.text(max_size=8))
def test_any_pattern_is_usable_or_refused(text, topic):
    with contextlib.suppress(InputError):
        pattern = Pattern(text)
        assert pattern.match(topic) is None or topic_matches_sub(pattern.filter, topic)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ('input = "s/{r}/#"\noutput = "s/{r}/state"', "would read its own output"),
        ('input = "s/{r}/+"\noutput = "s/{r}"', '"s/+/current"'),
        ('input = "{r}/status"\noutput = "a/b/{r}"', "the service's own topic"),
        ('input = "s/{r}"\noutput = "out"', 'placeholders that name a stream: "r"'),
        ('input = "$share/g/s"\noutput = "out"', "split instances by topic"),
        ('input = "s/a#"\noutput = "out"', "misplaces a wildcard"),
        ('input = ["s/{a}", "t/{b}"]\noutput = "o/{a}"', "use the same placeholders"),
        (
            'input = "a"\noutput = "b"\n[[decoders]]\nname = "e"\ninput = "b"\noutput = "a"',
            "in a loop",
        ),
        ('input = "a"\noutput = "b"\nmaxlag = 3', 'did you mean "max_lag"'),
        ('input = "a"\noutput = "b"\ntimezone = "Mars"', "no time zone"),
        (
            'input = "a"\noutput = "b"\n[broker]\nurl = "tcp://ann:hunter2@host"',
            "url must look like",
        ),
    ],
)
def test_a_bad_config_gets_one_line(tmp_path, settings, message):
    (path := tmp_path / "c.toml").write_text(f'[[decoders]]\nname = "d"\n{settings}')
    with pytest.raises(InputError) as caught:
        Config.load(path)
    assert message in str(caught.value)
    assert "\n" not in str(caught.value) and "hunter2" not in str(caught.value)


def test_two_inputs_of_one_decoder_make_one_step_of_a_message():
    assert Bench.of(level_model(), input=["a/+", "a/b"]).send(10, "a/b").states() == ["on"]


def test_a_payload_of_digits_up_to_the_limit_is_refused():
    assert Bench.of(level_model()).send(b"1" * 260_000 + b"x").out.refusals == {"value": 1}


def test_overlapping_inputs_each_add_their_features():
    heat = level_model().emissions[0].model_dump() | {"features": ["heat"]}
    inputs = [{"topic": "a", "fields": {"power": "p"}}, {"topic": "a", "fields": {"heat": "h"}}]
    bench = Bench.of(level_model(emissions=[*level_model().emissions, heat]), input=inputs)
    assert bench.send({"p": 10, "h": 4}, "a").send({"p": 4, "h": 10}, "a").states() == ["on", "on"]


@pytest.mark.parametrize(
    ("emission", "value"),
    [
        ({"kind": "poisson", "rates": [[1], [2]]}, -1),
        ({"kind": "poisson", "rates": [[1], [2]]}, 0.5),
        ({"kind": "gaussian", "means": [[1], [2]], "variances": [[1], [1]]}, 1e200),
        ({"kind": "categorical", "symbols": [0, 1], "probabilities": [[1, 0], [1, 0]]}, 1),
    ],
)
def test_on_a_grid_a_value_that_no_state_produces_is_refused_and_never_held(emission, value):
    bench = Bench.of(level_model(emissions=[emission | {"features": ["x"]}], period=10))
    assert bench.send({"x": value}).wait(30).on() == []
    assert [problem.field for problem in bench.problems] == ["x"]
