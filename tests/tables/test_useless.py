"""Columns that change, and yet show no state."""

import pytest

from streamhmm.errors import InputError
from tests.support.files import Loaded, table

WARMTH = [20 + n // 15 % 2 * 5 + n * 7 % 10 / 10 for n in range(60)]
SIGNAL = [-60 - n // 25 * 9 - n * 3 % 7 / 4 for n in range(60)]
OTHER = [20 + n * 11 % 13 / 4 for n in range(60)]


@pytest.mark.parametrize("name", ["rssi", "Wifi.RSSI", "linkquality", "snr"])
def test_a_radio_link_is_left_out_beside_a_reading(tmp_path, name):
    loaded = Loaded(tmp_path, table(f"warmth,{name}", WARMTH, SIGNAL))
    assert list(loaded.values) == ["warmth"]
    assert "radio link" in loaded.left_out[name]


def test_so_are_a_receiver_s_noise_and_frequency(tmp_path):
    content = table("warmth,freq,snr,noise", WARMTH, OTHER[::-1], OTHER, SIGNAL)
    assert list(Loaded(tmp_path, content).values) == ["warmth"]
    with pytest.raises(InputError, match="no column holds readings"):
        Loaded(tmp_path, table("freq,snr,noise", OTHER[::-1], OTHER, SIGNAL))


@pytest.mark.parametrize(
    "header",
    [
        "battery,rssi",
        "voltage,rssi",
        "rssi_hall,rssi",
        "hall_rssi,shed_rssi",
        "warmth,noise",
        "warmth,freq",
    ],
)
def test_but_they_may_be_the_readings(tmp_path, header):
    assert list(Loaded(tmp_path, table(header, OTHER, SIGNAL)).values) == header.split(",")


def test_labels_show_what_a_link_is_worth(tmp_path):
    content = table("warmth,rssi,state", WARMTH, SIGNAL, ["near"] * 25 + ["far"] * 35)
    assert "rssi" in Loaded(tmp_path, content, label="state").values


def test_one_value_is_called_that(tmp_path):
    content = table("warmth,speed", WARMTH, [5] + ["NaN"] * 59)
    assert Loaded(tmp_path, content).left_out == {"speed": "it has only one value"}


def test_lorawan_s_channel_is_no_second_receiver(tmp_path):
    channels = [n * n % 7 for n in range(60)]
    content = table("warmth,rssi,channel_rssi,channel_index", WARMTH, SIGNAL, SIGNAL, channels)
    assert list(Loaded(tmp_path, content).values) == ["warmth"]
