"""Which labelled steps are held out together, to judge a model on what it did not learn from."""

import numpy as np

from streamhmm.kernels.packing import Flags, Integers

FOLDS = 5


def folds_for(labels: Integers, begins: Flags) -> Integers:
    """Each step's fold, or -1 for a step that is never held out.

    Whole sequences go together if every state is still left to learn from. Otherwise each state's
    steps are cut into blocks, since a state may occur on one day only.
    """
    known = labels >= 0
    sequences = np.cumsum(begins) - 1
    sizes = np.bincount(sequences, known)
    middles = np.cumsum(sizes) - sizes / 2
    whole = np.where(known, (middles * FOLDS // sizes.sum()).astype(np.int64)[sequences], -1)
    states = int(labels.max()) + 1
    counts = np.bincount(labels[known] * FOLDS + whole[known], minlength=states * FOLDS)
    counts = counts.reshape(states, FOLDS)
    if (counts.max(axis=1) <= 0.75 * counts.sum(axis=1)).all():
        return whole
    blocks = np.full(len(labels), -1)
    for state, size in enumerate(counts.sum(axis=1).tolist()):
        if size >= FOLDS:
            blocks[labels == state] = np.arange(size) * FOLDS // size
    return blocks
