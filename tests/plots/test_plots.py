import io

import numpy as np
import pytest
from matplotlib.text import Text

from streamhmm import Decoder, Model, sample
from streamhmm.errors import InputError
from streamhmm.plots import plot_model, plot_states, plot_trellis
from streamhmm.plots.lattice import _trace
from tests.support.classifiers import classified_level_model
from tests.support.models import ROOT, level_model, random_model

WEATHER = ROOT / "config/weather.toml"


def texts(figure):
    figure.savefig(io.BytesIO(), format="png", dpi=30)
    return [text.get_text() for text in figure.findobj(Text)]


# A socket that an earlier test left may be collected during this one.
@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
@pytest.mark.parametrize(
    ("states", "family"), [(1, "poisson"), (3, "mixture"), (5, "full"), (30, "categorical")]
)
def test_each_picture_names_every_state(states, family):
    model = random_model(np.random.default_rng(0), states, "sparse", family)
    path, x = sample(model, 40, seed=0)
    for figure in (
        plot_model(model),
        plot_states(model, x, [f"s{s}" for s in path]),
        plot_trellis(model, x),
    ):
        assert set(model.states) <= set(texts(figure))


def test_bands_follow_the_path_and_a_spike_survives_a_million_rows():
    x = np.repeat([0.0, 10.0], 500_000)
    x[123_457] = -4
    readings, decoded, *_ = plot_states(level_model(), x).axes
    assert (readings.lines[0].get_ydata().min(), len(readings.lines[0].get_ydata())) == (-4, 3000)
    (strip,) = decoded.images[0].get_array()
    assert np.flatnonzero(np.abs(np.diff(strip, axis=0)).sum(axis=1) > 0.1).tolist() == [749]


def test_the_trellis_says_when_each_step_became_final():
    figure = plot_trellis(Model.load(WEATHER), ["walk", "shop", "clean", "walk", "shop"])
    assert [t.get_text() for t in figure.axes[0].child_axes[0].get_xticklabels()] == [
        "0",
        "2",
        "2",
        "3",
        "–",
    ]


def test_mostly_missing_readings_show_as_dots():
    assert plot_states(level_model(), [5.0, None] * 100).axes[0].lines[0].get_marker() == "."


def test_a_name_is_never_a_formula():
    assert r"\$\frac\$" in texts(plot_model(level_model(states=[r"$\frac$", "_on"])))


def test_the_command_writes_png_and_svg_and_refuses_a_long_trellis(cli, tmp_path):
    (file := tmp_path / "f.csv").write_text("activity,label\n" + "walk,sunny\nclean,rainy\n" * 40)
    cli("plot", WEATHER, "-o", tmp_path / "a.png")
    cli("plot", WEATHER, file, "-o", tmp_path / "b.svg")
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    assert "<!-- labels -->" in (tmp_path / "b.svg").read_text()
    with pytest.raises(InputError, match="1 to 60 steps"):
        cli("plot", WEATHER, file, "--trellis", "-o", tmp_path / "c.png")


def test_a_trellis_follows_the_classifier():
    model = classified_level_model()
    values = sample(model, 40, seed=1)[1].reshape(40, 1)
    decoder = Decoder(model)
    final_at = [step for step, row in enumerate(values) for _ in decoder.push(row)]
    assert _trace(model, values, np.arange(40) == 0)[2] == final_at
