"""Messages that each hold a list."""

import json
import random

import pytest

from streamhmm.errors import InputError
from tests.support.files import Loaded

POWER = [3.5, 1, 4, 1, 5, 9, 2, 6] * 4
START = 1772323200


def messages(list_of):
    return [{"time": START + 600 * n, "power": p, "more": list_of(n)} for n, p in enumerate(POWER)]


def readings(*lengths):
    rng = random.Random(1)
    return lambda n: [rng.random() for _ in range(lengths[n % len(lengths)])]


def as_lines(items):
    return "\n".join(map(json.dumps, items))


@pytest.mark.parametrize("write", [json.dumps, as_lines])
@pytest.mark.parametrize("lengths", [[96], [22, 25, 23]], ids=["long", "uneven"])
def test_a_series_in_each_row_is_no_set_of_features(tmp_path, write, lengths):
    loaded = Loaded(tmp_path, write(messages(readings(*lengths))))
    assert loaded.values == {"power": POWER}
    assert loaded.left_out == {
        "more": "it holds a long list in each row, and a row needs one value"
    }


def test_but_channels_are(tmp_path):
    assert len(Loaded(tmp_path, as_lines(messages(readings(24)))).values) == 1 + 24


def test_a_place_can_still_be_named(tmp_path):
    loaded = Loaded(tmp_path, as_lines(messages(readings(96))), features=["more.5"])
    assert list(loaded.values) == ["more.5"]


def gateways(n):
    return [{"time": START + 600 * n + k, "rssi": -90 - (n * k) % 7} for k in range(10)]


def test_fit_asks_whether_the_messages_or_their_lists_are_the_rows(tmp_path, cli):
    content = json.dumps(messages(gateways))
    with pytest.raises(InputError, match=r'"power", and a list of others under "more"; choose'):
        Loaded(tmp_path, content)
    (path := tmp_path / "messages.json").write_text(content)
    for feature, steps in [("power", 32), ("rssi", 320)]:
        model = tmp_path / f"{feature}.json"
        cli("fit", path, "-o", model, "--states", 2, "--features", feature)
        assert cli("decode", model, path).count("\n") == 1 + steps


def test_a_day_that_sums_up_its_hours_is_no_row(tmp_path):
    def hours(n):
        return [{"time": START + 600 * n + k, "power": POWER[k]} for k in range(10)]

    assert Loaded(tmp_path, json.dumps(messages(hours))).values == {"power": POWER[:10] * 32}


def test_messages_may_hold_nothing(tmp_path):
    with pytest.raises(InputError, match="no column holds readings"):
        Loaded(tmp_path, json.dumps([{"more": []}, {"more": []}]))
