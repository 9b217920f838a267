"""GHMM, a C library, through ctypes. Debian has it as libghmm-dev, and it needs libatlas3-base.

The structures list their fields in the order of its headers. Each array that one points to is kept
in `_kept`, and nothing is freed but what GHMM returns.
"""

import ctypes
import ctypes.util
from ctypes import POINTER, Structure, byref, c_double, c_int, c_long, c_void_p

import numpy as np

_DISCRETE, _CONTINUOUS = 1 << 8, 1 << 9


def structure(fields):
    """From names, each with a letter for its type: int, long, double or pointer."""
    kinds = {"i": c_int, "l": c_long, "d": c_double, "p": c_void_p}
    pairs = (field.split(":") for field in fields.split())
    return type("Structure", (Structure,), {"_fields_": [(n, kinds[k]) for n, k in pairs]})


_LINKS = "out_id:p in_id:p out_a:p in_a:p out_states:i in_states:i"
DiscreteState = structure(f"pi:d b:p {_LINKS} fix:i desc:p x:i y:i")
DiscreteModel = structure(
    "N:i M:i s:p prior:d name:p model_type:i silent:p maxorder:i history:i tied_to:p order:p"
    " background:p bp:p topo_order:p topo_length:i pow_lookup:p label:p labels:p alphabet:p"
)
Sequences = structure(
    "seq:p states:p seq_len:p states_len:p seq_id:p seq_w:p seq_number:l capacity:l total_w:d"
    " labels:p labels_len:p flags:i"
)
Normal = structure("type:i dimension:i mean:d variance:d inverse:p det:d root:p min:d max:d fix:i")
ContinuousState = structure(f"M:i pi:d {_LINKS} c:p fix:i e:p desc:p x:i y:i")
ContinuousModel = structure("N:i M:i dim:i cos:i prior:d name:p model_type:i s:p change:p")


def load():
    paths = [ctypes.util.find_library(name) for name in ("lapack_atlas", "ghmm")]
    if None in paths:
        raise SystemExit("the benchmark needs GHMM: install libghmm-dev and libatlas3-base")
    _, library = (ctypes.CDLL(path, ctypes.RTLD_GLOBAL) for path in paths)
    library.ghmm_dmodel_viterbi.restype = library.ghmm_cmodel_viterbi.restype = POINTER(c_int)
    return library


def at(array):
    return c_void_p(array.ctypes.data)


def rows_of(matrix):
    return matrix.ctypes.data + matrix.strides[0] * np.arange(len(matrix))


class Ghmm:
    """One categorical or Gaussian feature. The observations are converted before any timing."""

    name = "GHMM"

    def __init__(self, model, x):
        self._library, self._free, self._kept = load(), ctypes.CDLL(None).free, []
        (emission,), count = model.emissions, len(model.states)
        self._is_discrete = emission.kind == "categorical"
        self._x = np.ascontiguousarray(x[:, 0], np.int32 if self._is_discrete else np.float64)
        self._observations = at(self._x), len(x)
        transitions = np.array(model.transitions)
        states = ((DiscreteState if self._is_discrete else ContinuousState) * count)()
        for i, state in enumerate(states):
            state.pi = model.start[i]
            for side, weights in (("out", transitions[i]), ("in", transitions[:, i])):
                ids = np.flatnonzero(weights)
                listed = self._keep(weights[ids])
                setattr(state, f"{side}_id", self._keep(ids.astype(np.int32)))
                setattr(state, f"{side}_a", listed if self._is_discrete else self._keep([listed]))
                setattr(state, f"{side}_states", len(ids))
            if self._is_discrete:
                state.b = self._keep(emission.probabilities[i])
            else:
                normal = Normal(0, 1, emission.means[i][0], emission.variances[i][0])
                self._kept.append(normal)
                state.M, state.c, state.e = 1, self._keep([1.0]), ctypes.addressof(normal)
        self._kept.append(states)
        shared = {"N": count, "s": ctypes.addressof(states), "prior": -1}
        if self._is_discrete:
            self._model = DiscreteModel(M=len(emission.symbols), model_type=_DISCRETE, **shared)
        else:
            self._model = ContinuousModel(M=1, dim=1, cos=1, model_type=_CONTINUOUS, **shared)

    @staticmethod
    def takes(model):
        (emission,) = model.emissions
        is_normal = emission.kind == "gaussian" and emission.variances
        return len(model.features) == 1 and (emission.kind == "categorical" or is_normal)

    def viterbi(self):
        score, model = c_double(), byref(self._model)
        if self._is_discrete:
            rest = byref(c_int()), byref(score)
            found = self._library.ghmm_dmodel_viterbi(model, *self._observations, *rest)
        else:
            found = self._library.ghmm_cmodel_viterbi(model, *self._observations, byref(score))
        path = np.empty(len(self._x), np.int32)
        ctypes.memmove(path.ctypes.data, found, path.nbytes)
        self._free(found)
        return path, score.value

    def log_likelihood(self):
        total, library = c_double(), self._library
        forward = library.ghmm_dmodel_logp if self._is_discrete else library.ghmm_cmodel_logp
        forward(byref(self._model), *self._observations, byref(total))
        return total.value

    def posteriors(self):
        alpha, beta = (np.zeros((len(self._x), self._model.N)) for _ in range(2))
        alphas, betas, scales = rows_of(alpha), rows_of(beta), np.empty(len(self._x))
        kind, densities = ("d", ()) if self._is_discrete else ("c", (None,))
        given = byref(self._model), *self._observations, *densities
        forward = getattr(self._library, f"ghmm_{kind}model_forward")
        backward = getattr(self._library, f"ghmm_{kind}model_backward")
        forward(*given, at(alphas), at(scales), byref(c_double()))
        backward(*given, at(betas), at(scales))
        alpha *= beta
        return alpha

    def baum_welch(self):
        """One iteration, which changes the model."""
        if not self._is_discrete:
            raise NotImplementedError
        sequences = Sequences(seq_number=1, capacity=1, total_w=1, seq_w=self._keep([1.0]))
        sequences.seq = self._keep([self._x.ctypes.data])
        sequences.seq_len = self._keep(np.array([len(self._x)], np.int32))
        once = byref(self._model), byref(sequences), 1, c_double(0)
        if self._library.ghmm_dmodel_baum_welch_nstep(*once):
            raise ArithmeticError

    def _keep(self, values):
        self._kept.append(array := np.array(values))
        return array.ctypes.data
