"""Slow, plain statements of what the decoder must do. They share no code with it."""

import itertools

import numpy as np
from scipy import stats


def logs(values):
    with np.errstate(divide="ignore"):
        return np.log(np.array(values, float))


def evidence(model, observations):
    """[step, state] log-likelihoods, for one categorical or diagonal Gaussian emission."""
    (e,) = model.emissions
    if e.kind == "categorical":
        return logs(e.probabilities).T[np.asarray(observations)]
    x = np.reshape(observations, (len(observations), 1, -1))
    return stats.norm.logpdf(x, e.means, np.sqrt(e.variances)).sum(axis=2)


def joint(model, scores, paths):
    """The log-probability of each of some paths together with the observations."""
    paths = np.atleast_2d(paths)
    moves = logs(model.transitions)[paths[:, :-1], paths[:, 1:]].sum(axis=1)
    return (
        logs(model.start)[paths[:, 0]] + moves + scores[np.arange(len(scores)), paths].sum(axis=1)
    )


def every_path(model, scores):
    paths = np.array(list(itertools.product(range(len(model.states)), repeat=len(scores))))
    return paths, joint(model, scores, paths)


def contenders_by_enumeration(model, scores):
    """After each step: the best path, then the best way into each next state. Assumes no ties."""
    for t in range(len(scores)):
        paths, totals = every_path(model, scores[: t + 1])
        onward = totals[:, None] + logs(model.transitions)[paths[:, -1]]
        winners = [totals.argmax(), *(c.argmax() for c in onward.T if c.max() > -np.inf)]
        yield paths[winners], False


def contenders_by_recursion(model, scores):
    """The same with whole paths kept for each state, with ties and breaks."""
    weights, states = logs(model.transitions), len(model.states)
    predicted, history = logs(model.start), np.zeros((states, 0), int)
    for row in scores:
        broke = (predicted + row).max() == -np.inf
        if broke:
            predicted, history = np.full(states, -np.log(states)), history[:, :0]
        delta = predicted + row
        delta -= delta.max()
        paths = np.column_stack([history, np.arange(states)])
        offers = delta[:, None] + weights
        predicted, history = offers.max(axis=0), paths[offers.argmax(axis=0)]
        yield np.vstack([paths[delta.argmax()], history[predicted > -np.inf]]), broke


def commits_by_step(model, contenders, max_lag):
    """What each push returns, as (index, state, reason, restart), and lastly what a flush does."""
    done, first, best, restart_at = 0, 0, [], None

    def commit(reason):
        nonlocal done
        done += 1
        return done - 1, model.states[best[done - 1 - first]], reason, done - 1 == restart_at

    t = -1
    for t, (paths, broke) in enumerate(contenders):
        out = []
        if broke:
            out = [commit("flush") for _ in range(done, t)]
            first = restart_at = t
        best = paths[0]
        while done <= t:
            if len(set(paths[:, done - first])) == 1:
                out.append(commit("converged"))
            elif max_lag is not None and t - done >= max_lag:
                out.append(commit("lag"))
            else:
                break
        yield out
    yield [commit("flush") for _ in range(done, t + 1)]


def forward(model, scores):
    """[step, state]: the probabilities before each step's evidence, and those after it."""
    before, after = [np.array(model.start)], []
    for row in scores:
        weights = before[-1] * np.exp(row - row.max())
        after.append(weights / weights.sum())
        before.append(after[-1] @ model.transitions)
    return np.array(before[:-1]), np.array(after)
