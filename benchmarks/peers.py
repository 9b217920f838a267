"""Other HMM libraries behind one interface, and a race against the fastest that is right."""

import statistics

import numba
import numpy as np
import pylibhmm

import streamhmm
from benchmarks.ghmm import Ghmm
from benchmarks.timing import ROUNDS, race, seconds
from tests.support.models import twin


class Hmmlearn:
    """With logarithms, which are safe for any model."""

    name, implementation = "hmmlearn", "log"

    def __init__(self, model, x):
        self._peer, self._x = twin(model, implementation=self.implementation, n_iter=1), x
        if model.emissions[0].kind == "mixture":
            # GMMHMM.fit runs k-means before it iterates, whatever it is told to keep.
            self._peer.n_features = x.shape[1]
            self._peer._init = lambda *_: None

    @staticmethod
    def takes(model):
        return True

    def viterbi(self):
        return self._peer.decode(self._x)[::-1]

    def log_likelihood(self):
        return self._peer.score(self._x)

    def posteriors(self):
        return self._peer.predict_proba(self._x)

    def baum_welch(self):
        self._peer.fit(self._x)


class ScaledHmmlearn(Hmmlearn):
    implementation = "scaling"


class Libhmm:
    name = "pylibhmm"

    def __init__(self, model, x):
        (emission,), states = model.emissions, len(model.states)
        self._prefix = "MV" if x.shape[1] > 1 else ""
        self._x = np.ascontiguousarray(x if self._prefix else x[:, 0], np.float64)
        self._peer = (pylibhmm.HmmMV if self._prefix else pylibhmm.Hmm)(states)
        self._peer.set_pi(np.array(model.start))
        self._peer.set_trans(np.array(model.transitions))
        for state in range(states):
            self._peer.set_distribution(state, distribution_of(emission, state))

    @staticmethod
    def takes(model):
        return model.emissions[0].kind in ("categorical", "gaussian", "poisson")

    def _made(self, kind, observations):
        return getattr(pylibhmm, self._prefix + kind)(self._peer, observations)

    def viterbi(self):
        calculator = self._made("ViterbiCalculator", self._x)  # which decodes
        path = calculator.decode() if self._prefix else calculator.get_state_sequence()
        return path, calculator.log_probability

    def log_likelihood(self):
        return self._made("ForwardBackwardCalculator", self._x).log_probability

    def posteriors(self):
        both = self._made("ForwardBackwardCalculator", self._x)
        joint = both.get_log_forward_variables() + both.get_log_backward_variables()
        return np.exp(joint - both.log_probability)

    def baum_welch(self):
        self._made("BaumWelchTrainer", [self._x]).train()


def distribution_of(emission, state):
    size = len(emission.features)
    if emission.kind == "categorical":
        found = pylibhmm.Discrete(len(emission.symbols))
        for symbol, probability in enumerate(emission.probabilities[state]):
            found.set_probability(symbol, probability)
        return found
    if emission.kind == "poisson":
        parts = [pylibhmm.Poisson(rate) for rate in emission.rates[state]]
        return parts[0] if size == 1 else pylibhmm.IndependentComponents(parts)
    means = np.array(emission.means[state])
    spread = np.array((emission.variances or emission.covariances)[state])
    if size == 1:
        return pylibhmm.Gaussian(means[0], spread.item() ** 0.5)
    found = (pylibhmm.DiagonalGaussian if emission.variances else pylibhmm.FullCovGaussian)(size)
    found.set_parameters(means, spread)
    return found


@numba.njit
def _forward_backward(start, transitions, likelihoods, symbols):
    rows = np.empty((len(symbols), len(start)))
    predicted, beta = start.copy(), np.ones(len(start))
    for t, symbol in enumerate(symbols):
        rows[t] = predicted * likelihoods[symbol]
        rows[t] /= rows[t].sum()
        np.dot(rows[t], transitions, predicted)
    for t in range(len(symbols) - 2, -1, -1):
        np.dot(transitions, beta * likelihoods[symbols[t + 1]], beta)
        beta /= np.dot(rows[t], beta)
        rows[t] *= beta
    return rows


def posteriors_on_blas(model, x):
    """A compiled loop round BLAS's products of a matrix and a vector."""
    likelihoods = np.array(model.emissions[0].probabilities).T.copy()
    arrays = np.array(model.start), np.array(model.transitions), likelihoods, x[:, 0].copy()
    return lambda: _forward_backward(*arrays)


def one_iteration(model, x):
    return streamhmm.fit(x, initial=model, max_iterations=1)


OURS = {
    "viterbi": streamhmm.viterbi,
    "log_likelihood": streamhmm.log_likelihood,
    "posteriors": streamhmm.posteriors,
    "baum_welch": one_iteration,
}


def is_right(work, peer, model, x):
    """A peer that underflows is out of the race. An iteration is as right as its posteriors."""
    work = "posteriors" if work == "baum_welch" else work
    ours, theirs = OURS[work](model, x), getattr(peer, work)()
    if work == "viterbi":  # paths may tie
        return np.isclose(ours[1], theirs[1], rtol=1e-9)
    return np.allclose(ours, theirs, rtol=1e-7, atol=1e-5)


def fastest(work, model, x, repeats):
    """The peer's name, and its function."""
    times = {}
    # The others visit every pair of states, so on a large, sparse chain they only waste minutes.
    is_sparse = 40 * np.count_nonzero(model.transitions) < len(model.states) ** 2
    for kind in (Ghmm, Libhmm, ScaledHmmlearn, Hmmlearn):
        is_needless = kind is Hmmlearn and any(name == kind.name for name, _ in times)
        if is_needless or (is_sparse and times) or not kind.takes(model):
            continue
        try:
            peer = kind(model, x)
            if is_right(work, peer, model, x):
                run = getattr(peer, work)
                # GHMM gives up once it has learned that a state is never reached.
                count = ROUNDS + 1 if kind is Ghmm else 1
                tries = [seconds(run) for _ in range(max(count, min(repeats, 50)))]
                times[kind.name, getattr(kind(model, x), work)] = statistics.median(tries)
        except (ArithmeticError, ValueError, RuntimeError):
            continue
    return min(times, key=times.get)


def contest(case, work, model, x, target, ours=None, repeats=1):
    """Short calls are repeated, and shown by the call."""
    name, theirs = fastest(work, model, x, repeats)
    ours = ours or (lambda: OURS[work](model, x))

    def repeated(run):
        return lambda: [run() for _ in range(repeats)]

    steps = len(x) if repeats == 1 else repeats
    race(case, repeated(ours), repeated(theirs), steps, at_least=target, peer=name)
