import numpy as np

from streamhmm import fit, sample, viterbi
from tests.support.models import level_model


def test_unlabelled_steps_do_not_pull_states_off_their_labels():
    """Most steps are at a third level with no label, to which plain EM would give a whole state."""
    path, power = sample(level_model(means=(0, 5)), 300, seed=0)
    third = np.random.default_rng(0).normal(100, 1, 3000)
    labels = [state if step % 3 else None for step, state in enumerate(path.tolist())]
    model = fit(np.concatenate([power, third]), labels=labels + [None] * len(third)).model
    assert (viterbi(model, power)[0] == path).mean() > 0.95
