import numpy as np

from streamhmm import fit, sample, viterbi
from tests.support.models import level_model


def test_unlabelled_steps_do_not_pull_states_off_their_labels():
    """An irrelevant feature has two strong clusters, which plain EM would take for the states."""
    path, power = sample(level_model(means=(0, 4)), 4000, seed=0)
    weather = sample(level_model(means=(0, 200)), 4000, seed=1)[1]
    x = np.column_stack([power, weather])
    labels = [state if step % 50 == 0 else None for step, state in enumerate(path.tolist())]
    assert (viterbi(fit(x, labels=labels).model, x)[0] == path).mean() > 0.97
